/* Rewrites that put a transposed convolution of dequantised tensors on the integer kernels.
 *
 * Outputs that lie a stride apart, a phase, are an ordinary convolution with every stride-th tap.
 * So one IntegerConv makes all phases as its channels, and a SpreadPhases puts them in place. */
#include "common/lower.h"
#include "common/rules.h"
#include "common/shape.h"
#include "common/window.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"
#include "std_ops/integer/panels.h"
#include "std_ops/integer/quantization.h"
#include "std_ops/quantize/scales.h"

enum {
    MAX_PHASE_TAPS = 4096,   /* of all phases together */
    MAX_TAPS_PER_WEIGHT = 3, /* with more filling, floats are about as fast, or faster */
};

/* Pads and crops have the beginnings of all axes, and then their ends. */
typedef struct {
    size_t n_axes;
    int64_t n_groups, n_phases, n_taps;
    int64_t strides[WINDOW_MAX_AXES], dilations[WINDOW_MAX_AXES], kernel[WINDOW_MAX_AXES];
    int64_t pads[2 * WINDOW_MAX_AXES], crops[2 * WINDOW_MAX_AXES];
} Phases;

/* Adds axis @i of @node, whose attributes are checked. False if its pads depend on an open dim. */
static bool phases_add_axis(Phases *phases, const TenonNode *node, size_t i)
{
    int64_t stride = phases->strides[i] = attr_int_or(tenon_node_attr(node, "strides"), i, 1);
    int64_t dilation = phases->dilations[i] = attr_int_or(tenon_node_attr(node, "dilations"), i, 1);
    int64_t extent = (node->inputs[FUSED_W]->type->dims[2 + i] - 1) * dilation + 1;
    int64_t n_in = node->inputs[FUSED_X]->type->dims[1 + i];
    AutoPad auto_pad = (AutoPad)tenon_node_attr(node, "auto_pad")->i;
    bool has_shape = tenon_node_attr(node, "output_shape")->n_values > 0;
    /* How far the output reaches beyond n_in * stride, and where it begins. */
    int64_t excess = extent + attr_int_or(tenon_node_attr(node, "output_padding"), i, 0) - stride,
            begin = 0;

    if (has_shape && n_in < 0)
        return false;
    if (has_shape || auto_pad_is_same(auto_pad)) {
        int64_t growth = has_shape ? node->outputs[0]->type->dims[1 + i] - n_in * stride : 0;
        int64_t total = MAX(excess - growth, 0);

        begin = auto_pad_begin(auto_pad, total);
        excess = begin + growth;
    } else if (auto_pad == PAD_NOTSET) {
        begin = attr_int_or(tenon_node_attr(node, "pads"), i, 0);
        excess -= attr_int_or(tenon_node_attr(node, "pads"), phases->n_axes + i, 0);
    }

    int64_t n_taps = phases->kernel[i] = (extent - 1) / stride + 1;
    int64_t n_added = (MAX(excess, 0) + stride - 1) / stride;
    int64_t n_skipped = MIN(begin / stride, n_taps - 1);

    /* A window must fit even where the pads leave no output. */
    n_skipped = MIN(n_skipped, n_added);
    if (n_taps * stride > MAX_PHASE_TAPS / (phases->n_phases * phases->n_taps) ||
        n_added > WINDOW_MAX_EXTENT)
        return false;
    phases->pads[i] = n_taps - 1 - n_skipped;
    phases->pads[phases->n_axes + i] = n_added;
    phases->crops[i] = begin - n_skipped * stride;
    phases->crops[phases->n_axes + i] = n_added * stride - excess;
    phases->n_phases *= stride;
    phases->n_taps *= n_taps;
    return true;
}

/* The tap of @w that is tap @tap of phase @phase, or else @absent. */
static int64_t source_tap(const Phases *phases, const TenonValue *w, int64_t phase, int64_t tap,
                          int64_t absent)
{
    int64_t source = 0, n_inner = 1;

    for (size_t i = phases->n_axes; i-- > 0;) {
        int64_t stride = phases->strides[i], n_taps = phases->kernel[i];
        int64_t at = (n_taps - 1 - tap % n_taps) * stride + phase % stride;

        if (at % phases->dilations[i] != 0 || at / phases->dilations[i] >= w->dims[2 + i])
            return absent;
        source += at / phases->dilations[i] * n_inner;
        n_inner *= w->dims[2 + i];
        phase /= stride;
        tap /= n_taps;
    }
    return source;
}

/* The @codes as a Conv of all phases takes them. The optional @zero fills in for missing taps. */
static TenonOperand *phases_weights(const Phases *phases, TenonGraph *patch, TenonOperand *codes,
                                    TenonOperand *zero)
{
    const TenonValue *w = codes->type;
    int64_t n_groups = phases->n_groups, n_in = w->dims[0] / n_groups, n_out = w->dims[1];
    int64_t taps[MAX_PHASE_TAPS], n_taps = dims_product(w->dims, 2, w->rank);
    int64_t n_all = phases->n_phases * phases->n_taps;

    for (int64_t i = 0; i < n_all; i++)
        taps[i] = source_tap(phases, w, i / phases->n_taps, i % phases->n_taps, n_taps);
    zero =
        zero ? APPLY(patch, "Reshape", zero, INTS(patch, -1, 1)) : lower_scalar(patch, w->dtype, 0);

    TenonOperand *y =
        CONCAT_ALONG(patch, 2, APPLY(patch, "Reshape", codes, INTS(patch, 0, 0, n_taps)),
                     APPLY(patch, "Expand", zero, INTS(patch, w->dims[0], n_out, 1)));

    y = lower_gather(patch, y, lower_ints(patch, (size_t)n_all, taps), 2);
    y = APPLY(patch, "Reshape", y, INTS(patch, n_groups, n_in, n_out, -1, phases->n_taps));
    y = lower_transpose(patch, y, LIST(int64_t, 0, 3, 2, 1, 4));
    return APPLY(
        patch, "Reshape", y,
        JOIN(patch, INTS(patch, -1, n_in), lower_ints(patch, phases->n_axes, phases->kernel)));
}

/* Repeats for each phase the optional @values: one, or one for each channel of a group or of all.
 */
static TenonOperand *for_each_phase(TenonGraph *patch, TenonOperand *values, int64_t n_groups,
                                    int64_t n_phases, int64_t group_channels)
{
    if (!values || values->type->n_elements == 1)
        return values;
    values = APPLY(patch, "Reshape", values, INTS(patch, -1, 1, group_channels));
    values = APPLY(patch, "Expand", values, INTS(patch, n_groups, n_phases, group_channels));
    return APPLY(patch, "Reshape", values, INTS(patch, -1));
}

static bool phases_read(const TenonNode *node, Phases *out_phases)
{
    const TenonValue *w = node->inputs[FUSED_W]->type;

    if (w->rank < 3 || w->n_elements == 0 || node->inputs[FUSED_X]->type->rank != w->rank ||
        node->outputs[0]->type->rank != w->rank)
        return false;
    *out_phases = (Phases){(size_t)w->rank - 2, tenon_node_attr(node, "group")->i, 1, 1};
    for (size_t i = 0; i < out_phases->n_axes; i++)
        if (!phases_add_axis(out_phases, node, i))
            return false;

    int64_t group_in = w->dims[0] / out_phases->n_groups;

    return group_in * out_phases->n_taps <= MAX_DEPTH &&
           out_phases->n_phases * out_phases->n_taps <=
               MAX_TAPS_PER_WEIGHT * dims_product(w->dims, 2, w->rank);
}

static TenonStatus integer_transposed_product(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *x = node_source(node, FUSED_X), *w = node->inputs[FUSED_W]->producer;
    Phases phases;

    if (!tenon_node_is(w, DEQUANTIZE_WEIGHTS) || !dequantizes_bytes(x) ||
        (scale_axis(w) != -1 && scale_axis(w) != 1) || !phases_read(node, &phases))
        return TENON_DECLINED;

    TenonOperand *zero = tenon_node_input(w, ZERO_POINT);
    TenonOperand *columns[] = {zero, w->inputs[SCALE], tenon_node_input(node, FUSED_BIAS)};

    for (size_t i = 0; i < N_ITEMS(columns); i++)
        columns[i] = for_each_phase(patch, columns[i], phases.n_groups, phases.n_phases,
                                    w->inputs[0]->type->dims[1]);

    TenonOperand *y =
        APPLY(patch, INTEGER_CONV, x->inputs[0], phases_weights(&phases, patch, w->inputs[0], zero),
              tenon_node_input(x, ZERO_POINT), columns[0], NULL,
              APPLY(patch, "Mul", x->inputs[SCALE], columns[1]), columns[2]);

    tenon_node_set_int(y->producer, "group", phases.n_groups);
    tenon_node_set_ints(y->producer, "pads", 2 * phases.n_axes, phases.pads);
    tenon_node_set_int(y->producer, "to", TENON_F32);
    y = APPLY(patch, SPREAD_PHASES, y);
    tenon_node_set_int(y->producer, "group", phases.n_groups);
    tenon_node_set_ints(y->producer, "strides", phases.n_axes, phases.strides);
    tenon_node_set_ints(y->producer, "crops", 2 * phases.n_axes, phases.crops);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

/* Whether @node applies to its input 0 a constant that is one value, or one for each channel. */
static bool works_by_channel(const TenonNode *node)
{
    if (!node_is_among(node, "Add|Mul|Max|Min") || node->n_inputs != 2 ||
        !node->inputs[1]->is_constant)
        return false;

    const TenonValue *x = node->inputs[0]->type, *values = node->inputs[1]->type;

    return x->rank > 0 && values->rank <= x->rank && last_dim(x) > 0 &&
           (values->n_elements == 1 ||
            ((int64_t)values->n_elements == last_dim(x) && last_dim(values) == last_dim(x)));
}

/* Brings next to the convolution what can be folded into it. */
static TenonStatus delay_spreading(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *spread = node->n_inputs > 0 ? tenon_node_sole_source(node, 0) : NULL;
    Quantization quantization;

    if (!tenon_node_is(spread, SPREAD_PHASES))
        return TENON_DECLINED;
    if (!works_by_channel(node))
        TENON_TRY(quantization_of(node, "QuantizeLinear", &quantization));

    const TenonAttr *strides = tenon_node_attr(spread, "strides");
    int64_t n_groups = tenon_node_attr(spread, "group")->i;
    TenonNode *copy = tenon_graph_copy_node(patch, node);

    tenon_node_set_input(copy, 0, spread->inputs[0]);
    tenon_node_set_input(copy, 1,
                         for_each_phase(patch, node->inputs[1], n_groups,
                                        dims_product(strides->ints, 0, (int)strides->n_values),
                                        (int64_t)node->inputs[1]->type->n_elements / n_groups));
    tenon_node_set_input(node_absorb(spread, node, patch), 0, copy->outputs[0]);
    return TENON_OK;
}

const TenonRule *const integer_transposed_rules[] = {
    RULE(integer_transposed_product, FUSED_CONV_TRANSPOSE, TENON_PHASE_SIMPLIFY),
    RULE(delay_spreading, NULL, TENON_PHASE_FUSE),
    NULL,
};
