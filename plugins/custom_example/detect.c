/* Lesson 4, shapes that depend on data: the last layer of a face or pose detector.
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags tenon) detect.c -o detect.so -lm
 *
 * Each of N anchors (centre x, y, width, height) has a score, and deltas for its box and for K key
 * points. Out come the D boxes (left, top, right, bottom) that score well and do not overlap a
 * better one, best first, with their scores and points. */
#include <math.h>
#include <tenon/plugin.h>

enum { SCORES, DELTAS, ANCHORS };

typedef struct {
    float box[4];
    size_t anchor;
} Candidate;

static TenonStatus detect_infer(TenonCall *call)
{
    const TenonTensor *scores = tenon_input(call, SCORES), *deltas = tenon_input(call, DELTAS),
                      *anchors = tenon_input(call, ANCHORS);

    if (scores->rank != 1 || deltas->rank != 2 || anchors->rank != 2 ||
        deltas->dims[0] != scores->dims[0] || anchors->dims[0] != scores->dims[0] ||
        deltas->dims[1] < 4 || deltas->dims[1] % 2 != 0 || anchors->dims[1] != 4)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the inputs are %s, %s and %s, but must be [N], [N,4+2K] and [N,4]",
                          tenon_describe(call, scores), tenon_describe(call, deltas),
                          tenon_describe(call, anchors));
    /* Say what is known. An output with an unknown dim is `run`'s to allocate. */
    TENON_TRY(tenon_set_shape(call, 0, 2, (int64_t[]){TENON_UNKNOWN, 4}));
    TENON_TRY(tenon_set_shape(call, 1, 1, (int64_t[]){TENON_UNKNOWN}));
    return tenon_set_shape(call, 2, 3, (int64_t[]){TENON_UNKNOWN, deltas->dims[1] / 2 - 2, 2});
}

static TenonStatus detect_prepare(TenonCall *call)
{
    return tenon_reserve_scratch(call, tenon_input(call, SCORES)->n_elements, sizeof(Candidate),
                                 NULL);
}

/* Number @k among the deltas of @anchor, as a place in the image: a box's centre, or a point. */
static float decode_place(const TenonCall *call, size_t anchor, size_t k)
{
    const TenonTensor *deltas = tenon_input(call, DELTAS);
    const float *prior = (const float *)tenon_input(call, ANCHORS)->data + 4 * anchor + k % 2;
    float delta = ((const float *)deltas->data)[anchor * (size_t)deltas->dims[1] + k];

    return prior[0] + delta * tenon_attr(call, "place_scale")->f * prior[2];
}

static Candidate decode_box(const TenonCall *call, size_t anchor)
{
    const TenonTensor *deltas = tenon_input(call, DELTAS);
    const float *delta = (const float *)deltas->data + anchor * (size_t)deltas->dims[1];
    const float *prior = (const float *)tenon_input(call, ANCHORS)->data + 4 * anchor;
    Candidate candidate = {.anchor = anchor};

    for (size_t axis = 0; axis < 2; axis++) {
        float centre = decode_place(call, anchor, axis);
        float size = prior[2 + axis] * expf(delta[2 + axis] * tenon_attr(call, "size_scale")->f);

        candidate.box[axis] = centre - size / 2;
        candidate.box[2 + axis] = centre + size / 2;
    }
    return candidate;
}

static float overlap(const float *a, const float *b)
{
    float shared = fmaxf(0, fminf(a[2], b[2]) - fmaxf(a[0], b[0])) *
                   fmaxf(0, fminf(a[3], b[3]) - fmaxf(a[1], b[1]));

    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

/* Moves the boxes to keep to the front of @list, best first, and counts them. */
static size_t suppress(Candidate *list, size_t n, const float *scores, float max_overlap)
{
    for (size_t n_kept = 0; n_kept < n; n_kept++) {
        size_t best = n_kept, n_left = n_kept + 1;

        for (size_t i = n_kept; i < n; i++)
            best = scores[list[i].anchor] > scores[list[best].anchor] ? i : best;

        Candidate winner = list[best];

        memmove(list + n_kept + 1, list + n_kept, (best - n_kept) * sizeof *list);
        list[n_kept] = winner;
        for (size_t i = n_kept + 1; i < n; i++)
            if (!(overlap(winner.box, list[i].box) > max_overlap))
                list[n_left++] = list[i];
        n = n_left;
    }
    return n;
}

static TenonStatus detect_run(TenonCall *call)
{
    const float *scores = tenon_input(call, SCORES)->data;
    size_t n = 0, n_numbers = (size_t)tenon_input(call, DELTAS)->dims[1] - 4;
    float min_score = tenon_attr(call, "min_score")->f;
    Candidate *list = tenon_scratch(call, 0);

    for (size_t anchor = 0; anchor < tenon_input(call, SCORES)->n_elements; anchor++)
        if (scores[anchor] > min_score)
            list[n++] = decode_box(call, anchor);
    n = suppress(list, n, scores, tenon_attr(call, "max_overlap")->f);

    TENON_TRY(tenon_alloc_output(call, 0, 2, (int64_t[]){(int64_t)n, 4}));
    TENON_TRY(tenon_alloc_output(call, 1, 1, (int64_t[]){(int64_t)n}));
    TENON_TRY(tenon_alloc_output(call, 2, 3, (int64_t[]){(int64_t)n, (int64_t)n_numbers / 2, 2}));

    float *boxes = tenon_output(call, 0)->data, *kept_scores = tenon_output(call, 1)->data;
    float *points = tenon_output(call, 2)->data;

    for (size_t i = 0; i < n; i++) {
        memcpy(boxes + 4 * i, list[i].box, sizeof list[i].box);
        kept_scores[i] = scores[list[i].anchor];
        for (size_t k = 0; k < n_numbers; k++)
            points[i * n_numbers + k] = decode_place(call, list[i].anchor, 4 + k);
    }
    return TENON_OK;
}

static const TenonOp detect = {
    TENON_OP_INIT,
    .domain = "com.example",
    .name = "Detect",
    .signature = "scores: T, deltas: T, anchors: T -> boxes: T, kept_scores: T, points: T",
    .attributes = "min_score: float = 0.5, max_overlap: float = 0.3, place_scale: float = 0.1,"
                  "size_scale: float = 0.2",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE,
    .infer = detect_infer,
    .prepare = detect_prepare,
    .run = detect_run,
};

TENON_PLUGIN("detect", &detect)
