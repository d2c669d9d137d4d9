/* DetectionOutput, the end of an SSD: it moves prior boxes by the network's offsets, and suppresses
 * each class. With five inputs, a first stage screens the priors and moves them beforehand. */

#include "common/words.h"
#include "openvino_ops/detection/forms.h"
#include "openvino_ops/detection/lists.h"

enum { OFFSETS, SCORES, PRIORS, FIRST_SCORES, FIRST_OFFSETS };

/* An output row is image, label, score and a box. */
enum { ROW = 7 };

#define CODE_TYPE_PREFIX "caffe.PriorBoxParameter."

typedef struct {
    Lists lists;
    bool is_center_size, is_normalized, has_variances, clips;
    bool takes_best_class; /* MXNet's way: a prior stands for one class, and labels start at 0 */
    float width, height, min_score, min_objectness;
    int64_t background;
} Decoder;

static bool has_code_type(const TenonCall *call, const char *name)
{
    const char *given = tenon_attr(call, "code_type")->s;

    if (starts_in_any_case(given, CODE_TYPE_PREFIX))
        given += strlen(CODE_TYPE_PREFIX);
    return equals_in_any_case(given, name);
}

static TenonStatus detection_output_infer_types(TenonCall *call)
{
    if (!has_code_type(call, "CORNER") && !has_code_type(call, "CENTER_SIZE"))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "code_type is '%s', but must be " CODE_TYPE_PREFIX
                          "CORNER or CENTER_SIZE",
                          tenon_attr(call, "code_type")->s);
    if (tenon_attr(call, "keep_top_k")->n_values == 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "keep_top_k has no value");
    if (!tenon_input(call, FIRST_SCORES) != !tenon_input(call, FIRST_OFFSETS))
        return tenon_fail(call, TENON_INVALID_GRAPH, "it takes 3 inputs or 5, but has 4");
    if (tenon_attr(call, "normalized")->i)
        return TENON_OK;
    return REQUIRE_COUNTS(call, 1, "input_height", "input_width");
}

/* A prior in pixels is preceded by its image's index. */
static int64_t prior_length(const TenonCall *call)
{
    return tenon_attr(call, "normalized")->i ? 4 : 5;
}

static int64_t count_priors(const TenonCall *call)
{
    int64_t n_values = call->inputs[PRIORS]->dims[2];

    return n_values < 0 ? TENON_UNKNOWN : n_values / prior_length(call);
}

static int64_t count_classes(const TenonCall *call)
{
    int64_t stated = call->node->opset < 8 ? tenon_attr(call, "num_classes")->i : 0;
    int64_t n_priors = count_priors(call), n_scores = call->inputs[SCORES]->dims[1];

    if (stated > 0)
        return stated;
    return n_priors < 0 || n_scores < 0 ? TENON_UNKNOWN : n_scores / MAX(n_priors, 1);
}

static TenonStatus detection_output_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, SCORES, "class_preds", 2));
    TENON_TRY(require_rank(call, PRIORS, "proposals", 3));

    int64_t n_images = call->inputs[SCORES]->dims[0], n_prior_sets = call->inputs[PRIORS]->dims[0];
    int64_t n_priors = count_priors(call), n_classes = count_classes(call);
    int64_t n_scores = dims_times(n_priors, n_classes);
    int64_t n_offsets = dims_times(tenon_attr(call, "share_location")->i ? n_priors : n_scores, 4);
    int64_t top_k = tenon_attr(call, "top_k")->i, n_rows = tenon_attr(call, "keep_top_k")->ints[0];

    TENON_TRY(require_shape(call, PRIORS, "proposals",
                            LIST(int64_t, n_prior_sets == 1 ? 1 : n_images,
                                 tenon_attr(call, "variance_encoded_in_target")->i ? 1 : 2,
                                 dims_times(n_priors, prior_length(call)))));
    TENON_TRY(require_shape(call, SCORES, "class_preds", LIST(int64_t, n_images, n_scores)));
    TENON_TRY(require_shape(call, OFFSETS, "box_logits", LIST(int64_t, n_images, n_offsets)));
    TENON_TRY(require_shape(call, FIRST_SCORES, "aux_class_preds",
                            LIST(int64_t, n_images, dims_times(n_priors, 2))));
    TENON_TRY(
        require_shape(call, FIRST_OFFSETS, "aux_box_preds", LIST(int64_t, n_images, n_offsets)));
    if (n_rows <= 0)
        n_rows = n_rows == -1 && top_k > 0 ? dims_times(top_k, n_classes) : n_scores;
    return tenon_set_shape(call, 0, 4, (int64_t[]){1, 1, dims_times(n_images, n_rows), ROW});
}

static TenonStatus detection_output_prepare(TenonCall *call)
{
    return lists_prepare(call, (ListsShape){
                                   .n_images = call->inputs[SCORES]->dims[0],
                                   .n_classes = count_classes(call),
                                   .n_boxes = count_priors(call),
                                   .has_boxes_per_class = !tenon_attr(call, "share_location")->i,
                                   .breaks_ties_by_box = true,
                               });
}

/* One stage's move. As in OpenVINO, each of two stages divides by the image's size. */
static Box move_box(const Decoder *decoder, Box box, const float *offsets, const float *variances)
{
    float deltas[4];

    if (!decoder->is_normalized)
        box = box_divide(box, decoder->width, decoder->height);
    for (size_t i = 0; i < 4; i++)
        deltas[i] = variances ? variances[i] * offsets[i] : offsets[i];
    if (decoder->is_center_size)
        box = box_regress(box, deltas);
    else
        box = (Box){box.x_min + deltas[0], box.y_min + deltas[1], box.x_max + deltas[2],
                    box.y_max + deltas[3]};
    return decoder->clips ? box_clip(box, 1, 1) : box;
}

static const float *priors_of(const Decoder *decoder, size_t image)
{
    const TenonTensor *priors = decoder->lists.call->inputs[PRIORS];

    return (const float *)priors->data +
           (priors->dims[0] > 1 ? image : 0) * priors->dims[1] * priors->dims[2];
}

static Box decode_box(const Decoder *decoder, size_t image, size_t label, size_t prior)
{
    const TenonCall *call = decoder->lists.call;
    ListsShape shape = decoder->lists.shape;
    const float *priors = priors_of(decoder, image), *variances = NULL;
    Box box = box_load(priors + (decoder->is_normalized ? 4 * prior : 5 * prior + 1));
    size_t at = image * shape.n_boxes + prior;

    if (shape.has_boxes_per_class)
        at = at * shape.n_classes + label;
    if (decoder->has_variances)
        variances = priors + call->inputs[PRIORS]->dims[2] + 4 * prior;
    if (tenon_input(call, FIRST_OFFSETS))
        box = move_box(decoder, box, floats_in(call, FIRST_OFFSETS) + 4 * at, variances);
    return move_box(decoder, box, floats_in(call, OFFSETS) + 4 * at, variances);
}

/* Makes @prior a candidate of each class that it scores well enough for, and decodes those alone.
 * One that the first stage rejects scores 0. */
static void collect_prior(const Decoder *decoder, size_t image, size_t prior)
{
    const Lists *lists = &decoder->lists;
    size_t at = image * lists->shape.n_boxes + prior, begin = 0, end = lists->shape.n_classes;
    const float *scores = floats_in(lists->call, SCORES) + at * end;
    const float *first_scores = floats_in(lists->call, FIRST_SCORES);
    bool is_rejected = first_scores && first_scores[2 * at + 1] < decoder->min_objectness;
    bool is_decoded = false;
    float min_score = decoder->min_score;

    if (decoder->takes_best_class) {
        float best = -1;

        for (size_t label = 1; label < end; label++) {
            float score = is_rejected ? 0 : scores[label];

            if (score > best && (int64_t)label != decoder->background)
                best = score, begin = label;
        }
        end = begin > 0 ? begin + 1 : 0;
    }
    for (size_t label = begin; label < end; label++) {
        float score = is_rejected ? 0 : scores[label];

        if (!(score >= min_score) || (int64_t)label == decoder->background ||
            (score == min_score && !decoder->takes_best_class))
            continue;
        lists_add(lists, image, label, prior, score);
        if (!is_decoded)
            lists_boxes(lists, image, label)[prior] = decode_box(decoder, image, label, prior);
        is_decoded = !lists->shape.has_boxes_per_class;
    }
}

/* Priors in pixels end early at an image index of -1, as Proposal leaves them. */
static TenonStatus collect_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Decoder *decoder = context;

    (void)worker;
    for (size_t image = begin; image < end; image++) {
        for (size_t prior = 0; prior < decoder->lists.shape.n_boxes; prior++) {
            if (!decoder->is_normalized && priors_of(decoder, image)[5 * prior] == -1)
                break;
            collect_prior(decoder, image, prior);
        }
    }
    return tenon_check_cancelled(decoder->lists.call);
}

/* The row after the last detection has the image -1. */
static void write_rows(const Decoder *decoder)
{
    const Lists *lists = &decoder->lists;
    size_t n_detections = lists_merge(lists, BY_IMAGE_AND_CLASS);
    bool clips = tenon_attr(lists->call, "clip_after_nms")->i;
    float *row = floats_out(lists->call, 0);

    detection_clear(lists->call, 0);
    for (size_t i = 0; i < n_detections; i++, row += ROW) {
        Detection found = lists_detection(lists, i);
        Box box = lists_boxes(lists, found.image, found.label)[found.box];

        row[0] = (float)found.image;
        row[1] = (float)(found.label - decoder->takes_best_class);
        row[2] = found.score;
        box_store(row + 3, clips ? box_clip(box, 1, 1) : box);
    }
    if (n_detections * ROW < lists->call->outputs[0]->n_elements)
        row[0] = -1;
}

static TenonStatus detection_output_run(TenonCall *call)
{
    Decoder decoder = {
        .lists = lists_open(call),
        .is_center_size = has_code_type(call, "CENTER_SIZE"),
        .is_normalized = tenon_attr(call, "normalized")->i,
        .has_variances = !tenon_attr(call, "variance_encoded_in_target")->i,
        .clips = tenon_attr(call, "clip_before_nms")->i,
        .takes_best_class = tenon_attr(call, "decrease_label_id")->i,
        .width = (float)tenon_attr(call, "input_width")->i,
        .height = (float)tenon_attr(call, "input_height")->i,
        .min_score = tenon_attr(call, "confidence_threshold")->f,
        .min_objectness = tenon_attr(call, "objectness_score")->f,
        .background = tenon_attr(call, "background_label_id")->i,
    };
    int64_t keep_top_k = tenon_attr(call, "keep_top_k")->ints[0];
    BoxRule rule = {
        .max_tried = detection_limit(call, "top_k"),
        .max_kept = keep_top_k < 0 ? SIZE_MAX : (size_t)keep_top_k,
        .max_overlap = tenon_attr(call, "nms_threshold")->f,
    };

    TENON_TRY(tenon_parallel_for(call, decoder.lists.shape.n_images,
                                 grain_for(decoder.lists.shape.n_boxes), collect_task, &decoder));
    if (decoder.takes_best_class)
        lists_keep_best(&decoder.lists, rule.max_tried);
    TENON_TRY(lists_suppress(&decoder.lists, rule));
    if (keep_top_k >= 0)
        lists_keep_best(&decoder.lists, rule.max_kept);
    write_rows(&decoder);
    return TENON_OK;
}

static const TenonOp detection_output = {
    FLOAT32_OP("DetectionOutput"),
    .signature = DETECTION_OUTPUT_SIGNATURE,
    .attributes = DETECTION_OUTPUT_ATTRIBUTES ", keep_top_k: ints, normalized: int = 0",
    .infer_types = detection_output_infer_types,
    .infer = detection_output_infer,
    .prepare = detection_output_prepare,
    .run = detection_output_run,
};

const TenonOp *const openvino_detection_output_ops[] = {&detection_output, NULL};
