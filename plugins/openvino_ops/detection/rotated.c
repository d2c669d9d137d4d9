/* Non-maximum suppression of boxes that are turned about their centres. */
#include "openvino_ops/detection/rotated.h"

#include <assert.h>
#include <math.h>

typedef struct {
    float x, y, half_width, half_height, cos, sin;
} Rotated;

static_assert(sizeof(Rotated) <= BOX_ROOM * sizeof(float), "a list's room holds the kept boxes");

/* A cut adds one corner to a convex polygon. The room is for one that rounding has dented, which
 * can gain half as many as it has. */
typedef struct {
    size_t n_corners;
    float corners[24][2];
} Polygon;

static Rotated rotated_read(const float *row, bool is_clockwise)
{
    float angle = is_clockwise ? row[4] : -row[4];

    if (!(row[2] * row[3] > 0))
        return (Rotated){0};
    return (Rotated){row[0],      row[1],     fabsf(row[2]) / 2, fabsf(row[3]) / 2,
                     cosf(angle), sinf(angle)};
}

/* What of @polygon has @sign times its coordinate along @axis at or below @limit. */
static void polygon_cut(const Polygon *polygon, size_t axis, float sign, float limit,
                        Polygon *out_rest)
{
    out_rest->n_corners = 0;
    for (size_t i = 0, before = polygon->n_corners - 1; i < polygon->n_corners; before = i++) {
        const float *from = polygon->corners[before], *to = polygon->corners[i];
        float from_depth = limit - sign * from[axis], to_depth = limit - sign * to[axis];

        if ((from_depth >= 0) != (to_depth >= 0)) {
            float *corner = out_rest->corners[out_rest->n_corners++];

            corner[axis] = sign * limit;
            corner[!axis] =
                from[!axis] + (to[!axis] - from[!axis]) * from_depth / (from_depth - to_depth);
        }
        if (to_depth >= 0)
            memcpy(out_rest->corners[out_rest->n_corners++], to, 2 * sizeof *to);
    }
}

static float polygon_area(const Polygon *polygon)
{
    float twice = 0;

    for (size_t i = 0, before = polygon->n_corners - 1; i < polygon->n_corners; before = i++)
        twice += polygon->corners[before][0] * polygon->corners[i][1] -
                 polygon->corners[before][1] * polygon->corners[i][0];
    return fabsf(twice) / 2;
}

/* Intersection over union. Seen from @a, which is then upright, @b is cut by @a's four sides. */
static float rotated_overlap(const Rotated *a, const Rotated *b)
{
    float dx = b->x - a->x, dy = b->y - a->y;
    float x = dx * a->cos + dy * a->sin, y = dy * a->cos - dx * a->sin;
    float cosine = b->cos * a->cos + b->sin * a->sin, sine = b->sin * a->cos - b->cos * a->sin;
    float ux = b->half_width * cosine, uy = b->half_width * sine;
    float vx = -b->half_height * sine, vy = b->half_height * cosine;

    if (!(fabsf(x) < a->half_width + fabsf(ux) + fabsf(vx) &&
          fabsf(y) < a->half_height + fabsf(uy) + fabsf(vy)))
        return 0;

    Polygon rest, both = {4,
                          {{x + ux + vx, y + uy + vy},
                           {x - ux + vx, y - uy + vy},
                           {x - ux - vx, y - uy - vy},
                           {x + ux - vx, y + uy - vy}}};

    for (size_t axis = 0; axis < 2; axis++) {
        polygon_cut(&both, axis, 1, axis ? a->half_height : a->half_width, &rest);
        polygon_cut(&rest, axis, -1, axis ? a->half_height : a->half_width, &both);
    }

    float area = polygon_area(&both);

    return area / (4 * (a->half_width * a->half_height + b->half_width * b->half_height) - area);
}

TenonStatus rotated_suppress(const TenonCall *call, const float *rows, bool is_clockwise,
                             float max_overlap, size_t max_kept, BoxList *list)
{
    BoxQueue queue = box_queue_open(list->candidates, list->n_candidates);
    Rotated *kept = (Rotated *)list->room;

    while (queue.n_waiting > 0 && queue.n_kept < max_kept) {
        BoxCandidate best = box_queue_take(&queue);
        Rotated box = rotated_read(rows + (size_t)best.box * ROTATED_ROW, is_clockwise);
        bool is_free = true;

        TENON_TRY(tenon_check_cancelled(call));
        for (size_t i = 0; i < queue.n_kept && is_free; i++)
            is_free = !(rotated_overlap(&box, &kept[i]) > max_overlap);
        if (is_free) {
            kept[queue.n_kept] = box;
            box_queue_keep(&queue, best);
        }
    }
    list->n_candidates = box_queue_close(&queue);
    return TENON_OK;
}
