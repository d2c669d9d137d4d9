/* PriorBox and PriorBoxClustered, which lay the same few boxes around each cell of a grid. The
 * output's first row holds the boxes, as fractions of the image, and its second their variances. */
#include <math.h>

#include "openvino_ops/detection/detection.h"
#include "openvino_ops/detection/forms.h"

enum { GRID_SIZE, IMAGE_SIZE };

/* The most aspect ratios, and the most boxes along a side of a dense group. */
enum { MAX_RATIOS = 256, MAX_DENSITY = 256 };

/* Takes the boxes of one cell: it counts them, and writes them if it has a place. */
typedef struct {
    int64_t n_boxes;
    float *next;
    float x, y; /* the cell's centre */
    float width, height;
    bool clips;
} Cell;

/* The attributes. PriorBoxClustered has only @widths and @heights, and PriorBox only the rest. */
typedef struct {
    bool is_clustered;
    const TenonAttr *widths, *heights;
    const TenonAttr *min_sizes, *max_sizes, *fixed_sizes, *fixed_ratios, *densities;
    size_t n_ratios;
    float ratios[1 + 2 * MAX_RATIOS]; /* the first is 1 */
    bool scales_all, puts_max_first;
    float unit; /* of the minimum sizes and the step */
} Priors;

static bool is_clustered(const TenonCall *call)
{
    return call->op->data != NULL;
}

static TenonStatus check_variance(const TenonCall *call)
{
    size_t n = tenon_attr(call, "variance")->n_values;

    if (n > 1 && n != 4)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "variance has %zu values, but takes 1 or 4", n);
    return TENON_OK;
}

static TenonStatus require_as_long(const TenonCall *call, const char *name, const char *other)
{
    size_t n = tenon_attr(call, name)->n_values, n_other = tenon_attr(call, other)->n_values;

    if (n != n_other)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s has %zu values, but %s has %zu", name,
                          n, other, n_other);
    return TENON_OK;
}

static TenonStatus clustered_infer_types(TenonCall *call)
{
    TENON_TRY(require_as_long(call, "width", "height"));
    return check_variance(call);
}

static TenonStatus prior_box_infer_types(TenonCall *call)
{
    const TenonAttr *densities = tenon_attr(call, "density");
    size_t n_ratios =
        MAX(tenon_attr(call, "aspect_ratio")->n_values, tenon_attr(call, "fixed_ratio")->n_values);

    TENON_TRY(detection_require_positive(call, "aspect_ratio"));
    TENON_TRY(detection_require_positive(call, "fixed_ratio"));
    TENON_TRY(require_as_long(call, "density", "fixed_size"));
    if (tenon_attr(call, "max_size")->n_values > tenon_attr(call, "min_size")->n_values)
        TENON_TRY(require_as_long(call, "max_size", "min_size"));
    if (n_ratios > MAX_RATIOS)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED, "%zu ratios are above the limit of %d",
                          n_ratios, MAX_RATIOS);
    for (size_t i = 0; i < densities->n_values; i++)
        if (!(densities->floats[i] >= 1 && densities->floats[i] <= MAX_DENSITY))
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "density has the value %g, but must be from 1 to %d",
                              densities->floats[i], MAX_DENSITY);
    return check_variance(call);
}

static Priors priors_read(const TenonCall *call, float image_height)
{
    if (is_clustered(call))
        return (Priors){true, tenon_attr(call, "width"), tenon_attr(call, "height")};

    const TenonAttr *ratios = tenon_attr(call, "aspect_ratio");
    Priors priors = {
        .min_sizes = tenon_attr(call, "min_size"),
        .max_sizes = tenon_attr(call, "max_size"),
        .fixed_sizes = tenon_attr(call, "fixed_size"),
        .fixed_ratios = tenon_attr(call, "fixed_ratio"),
        .densities = tenon_attr(call, "density"),
        .n_ratios = 1,
        .ratios = {1},
        .scales_all = tenon_attr(call, "scale_all_sizes")->i,
        .puts_max_first =
            call->node->opset < 8 || tenon_attr(call, "min_max_aspect_ratios_order")->i,
    };

    priors.unit = priors.scales_all ? 1 : image_height;
    for (size_t i = 0; i < ratios->n_values; i++) {
        bool is_new = true;

        for (size_t j = 0; j < priors.n_ratios; j++)
            is_new &= fabsf(ratios->floats[i] - priors.ratios[j]) >= 1e-6F;
        if (is_new)
            priors.ratios[priors.n_ratios++] = ratios->floats[i];
        if (is_new && tenon_attr(call, "flip")->i)
            priors.ratios[priors.n_ratios++] = 1 / ratios->floats[i];
    }
    return priors;
}

static Box cell_box(const Cell *cell, float x, float y, float width, float height)
{
    return box_divide(box_from_center(x, y, width, height), cell->width, cell->height);
}

static void cell_write(Cell *cell, Box box)
{
    box_store(cell->next, cell->clips ? box_clip(box, 1, 1) : box);
    cell->next += 4;
}

static void cell_add(Cell *cell, float width, float height)
{
    cell->n_boxes++;
    if (cell->next)
        cell_write(cell, cell_box(cell, cell->x, cell->y, width, height));
}

/* A square of boxes, whole pixels apart. None reaches out of the image. */
static void cell_add_dense(Cell *cell, float size, int density, float width, float height)
{
    float step = truncf(size / (float)density), first = step / 2 - truncf(size / 2);

    cell->n_boxes += density * density;
    for (int row = 0; row < density && cell->next; row++) {
        for (int column = 0; column < density; column++) {
            Box box = cell_box(cell, cell->x + first + (float)column * step,
                               cell->y + first + (float)row * step, width, height);

            cell_write(cell, (Box){MAX(box.x_min, 0), MAX(box.y_min, 0), MIN(box.x_max, 1),
                                   MIN(box.y_max, 1)});
        }
    }
}

static void add_fixed_size(const Priors *priors, size_t index, Cell *cell)
{
    float size = priors->fixed_sizes->floats[index];
    size_t n_fixed = priors->fixed_ratios->n_values;

    for (size_t i = 0; i < (n_fixed ? n_fixed : priors->n_ratios); i++) {
        float root = sqrtf(n_fixed ? priors->fixed_ratios->floats[i] : priors->ratios[i]);
        float side = n_fixed || i > 0 ? size : truncf(size);

        cell_add_dense(cell, size, (int)priors->densities->floats[index], side * root, side / root);
    }
}

/* Unless all sizes are scaled, there is no maximum size, and the other ratios come once: after the
 * last size, but with the first one's area. */
static void add_min_size(const Priors *priors, size_t index, Cell *cell)
{
    float size = priors->min_sizes->floats[index] * priors->unit;
    bool has_max = priors->scales_all && index < priors->max_sizes->n_values;
    bool has_ratios = priors->scales_all || index == priors->min_sizes->n_values - 1;
    float mean = has_max ? sqrtf(size * priors->max_sizes->floats[index]) : 0;
    float side = priors->scales_all ? size : priors->min_sizes->floats[0] * priors->unit;

    cell_add(cell, size, size);
    if (has_max && priors->puts_max_first)
        cell_add(cell, mean, mean);
    for (size_t i = 1; i < priors->n_ratios && has_ratios; i++)
        cell_add(cell, side * sqrtf(priors->ratios[i]), side / sqrtf(priors->ratios[i]));
    if (has_max && !priors->puts_max_first)
        cell_add(cell, mean, mean);
}

static void cell_fill(Cell *cell, const Priors *priors)
{
    if (priors->is_clustered) {
        for (size_t i = 0; i < priors->widths->n_values; i++)
            cell_add(cell, priors->widths->floats[i], priors->heights->floats[i]);
        return;
    }
    for (size_t i = 0; i < priors->fixed_sizes->n_values; i++)
        add_fixed_size(priors, i, cell);
    for (size_t i = 0; i < priors->min_sizes->n_values; i++)
        add_min_size(priors, i, cell);
}

static TenonStatus priors_infer(TenonCall *call)
{
    const TenonTensor *grid = call->inputs[GRID_SIZE];

    TENON_TRY(require_shape(call, GRID_SIZE, "output_size", LIST(int64_t, 2)));
    TENON_TRY(require_shape(call, IMAGE_SIZE, "image_size", LIST(int64_t, 2)));
    if (!grid->data)
        return tenon_set_shape(call, 0, 2, (int64_t[]){2, TENON_UNKNOWN});

    int64_t n_rows = tensor_int_at(grid, 0), n_columns = tensor_int_at(grid, 1);
    Priors priors = priors_read(call, 1);
    Cell cell = {0};

    if (n_rows < 0 || n_columns < 0)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "output_size is %" PRId64 "x%" PRId64 ", but must not be negative",
                          n_rows, n_columns);
    cell_fill(&cell, &priors);
    return tenon_set_shape(
        call, 0, 2, (int64_t[]){2, dims_times(dims_times(n_rows, n_columns), 4 * cell.n_boxes)});
}

/* The cells' centres lie at (index + offset) * step. */
typedef struct {
    float offset, x_step, y_step;
} Spacing;

static Spacing spacing_read(const TenonCall *call, const Priors *priors, float x_fit, float y_fit)
{
    float offset = tenon_attr(call, "offset")->f, step = tenon_attr(call, "step")->f;

    if (is_clustered(call)) {
        float x_step = tenon_attr(call, "step_w")->f, y_step = tenon_attr(call, "step_h")->f;

        if (x_step == 0 && y_step == 0 && step == 0)
            return (Spacing){offset, x_fit, y_fit};
        return (Spacing){offset, x_step == 0 ? step : x_step, y_step == 0 ? step : y_step};
    }
    if (step == 0)
        return (Spacing){0.5F, x_fit, y_fit};
    step = step == -1 && !priors->scales_all ? y_fit : step * priors->unit;
    return (Spacing){offset, step, step};
}

static TenonStatus priors_run(TenonCall *call)
{
    const TenonAttr *variances = tenon_attr(call, "variance");
    int64_t n_rows = tensor_int_at(call->inputs[GRID_SIZE], 0);
    int64_t n_columns = tensor_int_at(call->inputs[GRID_SIZE], 1);
    Cell cell = {
        .next = call->outputs[0]->data,
        .height = (float)tensor_int_at(call->inputs[IMAGE_SIZE], 0),
        .width = (float)tensor_int_at(call->inputs[IMAGE_SIZE], 1),
        .clips = tenon_attr(call, "clip")->i,
    };
    Priors priors = priors_read(call, cell.height);
    Spacing spacing =
        spacing_read(call, &priors, cell.width / (float)n_columns, cell.height / (float)n_rows);

    if (cell.height < 1 || cell.width < 1)
        return tenon_fail(call, TENON_INVALID_DATA, "image_size is %gx%g, but must be positive",
                          cell.height, cell.width);
    for (int64_t row = 0; row < n_rows; row++) {
        TENON_TRY(tenon_check_cancelled(call));
        cell.y = ((float)row + spacing.offset) * spacing.y_step;
        for (int64_t column = 0; column < n_columns; column++) {
            cell.x = ((float)column + spacing.offset) * spacing.x_step;
            cell_fill(&cell, &priors);
        }
    }
    for (int64_t i = 0; i < 4 * cell.n_boxes; i++)
        cell.next[i] =
            variances->n_values ? variances->floats[variances->n_values == 4 ? i % 4 : 0] : 0.1F;
    return TENON_OK;
}

#define PRIORS_OP(type)                                                                            \
    OPENVINO_OP(type),                                                                             \
        .signature = "output_size: integers value, image_size: integers -> priors: float32",       \
        .traits = TENON_PURE | TENON_PARTIAL_INPUTS, .infer = priors_infer, .run = priors_run

static const TenonOp prior_box = {
    PRIORS_OP("PriorBox"),
    .attributes = PRIOR_BOX_ATTRIBUTES,
    .infer_types = prior_box_infer_types,
};

static const TenonOp prior_box_clustered = {
    PRIORS_OP("PriorBoxClustered"),
    .attributes = PRIOR_BOX_CLUSTERED_ATTRIBUTES ", clip: int = 1",
    .data = "clustered",
    .infer_types = clustered_infer_types,
};

const TenonOp *const openvino_prior_box_ops[] = {&prior_box, &prior_box_clustered, NULL};
