/* Running an operator on guarded copies of its buffers, and looking at what it did to them. */
#include <fenv.h>
#include <float.h>

#include "conform/proxy.h"
#include "conform/verdict.h"

/* The elements between two rows of a pitched tensor, and the bytes that they hold. */
enum { GAP_ELEMENTS = 3, GAP_PATTERN = 0xff };

/* Whether the elements are whole bytes that stand for themselves, so that they can be moved. */
static bool is_plain(const TenonValue *value)
{
    return value->kind == TENON_TENSOR && value->dtype != TENON_STRING &&
           tenon_dtype_size(value->dtype) > 0;
}

static void give_pitch(TenonValue *value, uint32_t flags)
{
    if (!(flags & TENON_PORT_PITCHED) || !is_plain(value) || value->rank < 2 ||
        value->n_elements == 0)
        return;
    value->pitch = tenon_tensor_pitch(value) + GAP_ELEMENTS;
}

void stage_pitches(Proxy *proxy)
{
    const TenonCall *call = &proxy->pub;

    for (size_t i = 0; probing.variant == PITCHED && i < call->n_inputs; i++)
        if (call->inputs[i] && !tenon_input_is_constant(call, i))
            give_pitch(&proxy->inputs[i].value, port_flags(proxy->probe->inputs, i));
    for (size_t i = 0; probing.variant == PITCHED && i < call->n_outputs; i++)
        if (call->outputs[i])
            give_pitch(&proxy->outputs[i].value, port_flags(proxy->probe->outputs, i));
}

/* A tensor as rows of bytes. A dense one is a single row. */
typedef struct {
    size_t n_rows, row_bytes, pitch_bytes;
} Rows;

static Rows rows_of(const TenonValue *value)
{
    size_t size = tenon_dtype_size(value->dtype);
    size_t width = value->pitch ? (size_t)value->dims[value->rank - 1] : 0;

    if (!value->pitch)
        return (Rows){1, tenon_tensor_n_bytes(value), 0};
    return (Rows){value->n_elements / width, width * size, value->pitch * size};
}

static void stage(Proxy *proxy, Mirror *mirror, const char *kind, size_t index)
{
    g_autofree char *name = g_strdup_printf("%s %zu", kind, index);
    const char *dense = mirror->value.data;
    Rows rows = rows_of(&mirror->value);
    size_t n_bytes = (rows.n_rows - 1) * rows.pitch_bytes + rows.row_bytes;

    if (!dense)
        return;
    mirror->data =
        proxy_guard(proxy, n_bytes, CLAMP(tenon_dtype_size(mirror->value.dtype), 1, 8), name);
    if (!mirror->data)
        return;
    mirror->value.data = memset(mirror->data->bytes, GAP_PATTERN, n_bytes);
    mirror->value.owner = NULL;
    for (size_t row = 0; row < rows.n_rows; row++)
        memcpy(mirror->data->bytes + row * rows.pitch_bytes, dense + row * rows.row_bytes,
               rows.row_bytes);
}

void stage_output(Proxy *proxy, size_t index)
{
    Mirror *output = &proxy->outputs[index];

    if (output->value.data && output->value.dtype != TENON_STRING)
        memset(output->value.data, probing.poison, tenon_tensor_n_bytes(&output->value));
    stage(proxy, output, "output", index);
}

static size_t element_of(const TenonValue *value, size_t byte)
{
    return byte * 8 / MAX(tenon_dtype_info(value->dtype).n_bits, 1);
}

static void check_unchanged(const Mirror *input, const TenonValue *original, size_t index)
{
    for (size_t at = 0; input->data && at < input->data->n_bytes; at++)
        if (input->data->bytes[at] != ((const char *)original->data)[at])
            verdict_fail("it changed element %zu of input %zu", element_of(original, at), index);
}

/* A byte may be written with the very poison that it held, but not with each in turn. */
static void check_written(const Mirror *output, size_t index)
{
    size_t n_bytes = output->data->n_bytes;

    if (probing.n_outputs_seen == probing.unwritten->len) {
        GByteArray *all = g_byte_array_set_size(g_byte_array_new(), (guint)n_bytes + 1);

        memset(all->data, !probing.reports_unwritten, all->len);
        g_ptr_array_add(probing.unwritten, all);
    }

    GByteArray *unwritten = probing.unwritten->pdata[probing.n_outputs_seen++];

    for (size_t at = 0; unwritten->len == n_bytes + 1 && at < n_bytes; at++) {
        unwritten->data[at] &= (guint8)output->data->bytes[at] == probing.poison;
        if (unwritten->data[at] && probing.reports_unwritten)
            verdict_fail("it did not write element %zu of output %zu",
                         element_of(&output->value, at), index);
    }
}

static void check_bools(const TenonValue *output, const guint8 *dense, size_t index)
{
    for (size_t at = 0; output->dtype == TENON_BOOL && at < output->n_elements; at++)
        if (dense[at] > 1)
            verdict_fail("element %zu of output %zu is %d, but a bool must be 0 or 1", at, index,
                         dense[at]);
}

static TenonStatus hand_over(Proxy *proxy, size_t index)
{
    const Mirror *output = &proxy->outputs[index];
    char *dense = proxy->real->outputs[index]->data;
    Rows rows = rows_of(&output->value);

    if (output->value.dtype == TENON_STRING)
        return tenon_set_output(proxy->real, index, &output->value);
    if (probing.unwritten)
        check_written(output, index);
    for (size_t row = 0; row < rows.n_rows; row++) {
        const char *from = output->data->bytes + row * rows.pitch_bytes;

        memcpy(dense + row * rows.row_bytes, from, rows.row_bytes);
        for (size_t at = rows.row_bytes; at < rows.pitch_bytes && row + 1 < rows.n_rows; at++)
            if ((guint8)from[at] != GAP_PATTERN)
                verdict_fail("it wrote between rows %zu and %zu of output %zu", row, row + 1,
                             index);
    }
    if (probing.reports_unwritten)
        check_bools(&output->value, (guint8 *)dense, index);
    return TENON_OK;
}

static void lay_output_on_an_input(Proxy *proxy)
{
    Mirror *output = &proxy->outputs[0];

    for (size_t i = 0; i < proxy->pub.n_inputs; i++) {
        const Mirror *input = &proxy->inputs[i];
        bool is_allowed = (port_flags(proxy->probe->inputs, i) & TENON_PORT_IN_PLACE) ||
                          (i == 0 && (proxy->probe->op.traits & TENON_IN_PLACE));

        if (is_allowed && input->data && is_plain(&input->value) &&
            !tenon_input_is_constant(&proxy->pub, i) && input->value.dtype == output->value.dtype &&
            input->value.n_elements == output->value.n_elements) {
            output->data = input->data;
            output->value.data = input->value.data;
            return;
        }
    }
}

static bool others_are_constant_scalars(const TenonCall *call)
{
    for (size_t i = 1; i < call->n_inputs; i++)
        if (call->inputs[i] &&
            !(tenon_input_is_constant(call, i) && call->inputs[i]->n_elements == 1))
            return false;
    return true;
}

/* In pieces of any length and alignment, every other one in place, as a fused Conv calls it. */
static TenonStatus run_by_span(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0), *y = call->outputs[0];

    if (!call->op->span || !x || x->dtype != TENON_F32 || y->dtype != TENON_F32 || !x->data ||
        x->n_elements != y->n_elements || call->n_outputs > 1 || !others_are_constant_scalars(call))
        return call->op->run(call);
    for (size_t at = 0, turn = 0, n; at < x->n_elements; at += n, turn++) {
        const float *from = (const float *)x->data + at;
        float *to = (float *)y->data + at;

        n = MIN(1 + turn * 13 % 97, x->n_elements - at);
        call->op->span(call->state, n, turn % 2 ? from : memcpy(to, from, n * sizeof *to), to);
    }
    return TENON_OK;
}

static void reverse(size_t n_mirrors, const Mirror *mirrors)
{
    for (const Mirror *mirror = mirrors; mirror < mirrors + n_mirrors; mirror++) {
        size_t size = tenon_dtype_size(mirror->value.dtype), n = mirror->value.n_elements;
        char *bytes = mirror->value.data, spare[16];

        for (size_t i = 0; i < n / 2; i++) {
            memcpy(spare, bytes + i * size, size);
            memcpy(bytes + i * size, bytes + (n - 1 - i) * size, size);
            memcpy(bytes + (n - 1 - i) * size, spare, size);
        }
    }
}

/* Constants may have been read by `create`, in their old order. */
static bool can_reverse(const Proxy *proxy)
{
    const TenonCall *call = &proxy->pub;

    for (size_t i = 0; i < call->n_inputs; i++)
        if (call->inputs[i] &&
            !(proxy->inputs[i].data && is_plain(call->inputs[i]) &&
              (call->inputs[i]->n_elements == 1 || !tenon_input_is_constant(call, i))))
            return false;
    return (call->op->traits & TENON_ELEMENTWISE) && call->n_outputs == 1 &&
           is_plain(call->outputs[0]);
}

/* Reversing all elements reverses every axis, which broadcasting does not mind. */
static TenonStatus run_reversed(Proxy *proxy)
{
    reverse(proxy->pub.n_inputs, proxy->inputs);
    TENON_TRY(proxy->pub.op->run(&proxy->pub));
    reverse(proxy->outputs[0].data != NULL, proxy->outputs);
    return TENON_OK;
}

static TenonStatus run_variant(Proxy *proxy)
{
    Variant variant =
        proxy->pub.n_outputs > 0 && proxy->outputs[0].data ? probing.variant : AS_USUAL;

    if (variant == BY_SPAN)
        return run_by_span(&proxy->pub);
    if (variant == REVERSED && can_reverse(proxy))
        return run_reversed(proxy);
    if (variant == IN_PLACE)
        lay_output_on_an_input(proxy);
    return proxy->pub.op->run(&proxy->pub);
}

/* Tenon may let go of what is read only for its shape. */
static void withhold(Proxy *proxy, size_t index)
{
    g_autofree char *name = g_strdup_printf("input %zu, marked `shape`", index);
    Guarded *nothing = proxy_guard(proxy, 0, 1, name);

    if (nothing)
        proxy->inputs[index].value.data = nothing->bytes;
}

/* The direction of rounding, and whether subnormals are flushed. */
static int float_mode(void)
{
    volatile float least = FLT_MIN;
    volatile float subnormal = least / 2;

    return 2 * fegetround() + (subnormal == 0);
}

TenonStatus stage_and_run(Proxy *proxy)
{
    TenonCall *call = &proxy->pub;
    Guarded *scratch = proxy_guard(proxy, proxy->n_scratch_bytes, 64, "the scratch memory");

    stage_pitches(proxy);
    if (scratch)
        call->scratch = memset(scratch->bytes, probing.poison, scratch->n_bytes);
    for (size_t i = 0; i < call->n_inputs; i++) {
        if (port_flags(proxy->probe->inputs, i) & TENON_PORT_SHAPE)
            withhold(proxy, i);
        else
            stage(proxy, &proxy->inputs[i], "input", i);
    }
    for (size_t i = 0; i < call->n_outputs; i++)
        stage_output(proxy, i);

    int mode = float_mode();

    TENON_TRY(run_variant(proxy));
    if (probing.checks_inputs && float_mode() != mode)
        verdict_fail("it changed how its thread rounds floats or treats subnormals");
    for (size_t i = 0; probing.checks_inputs && i < call->n_inputs; i++)
        check_unchanged(&proxy->inputs[i], proxy->real->inputs[i], i);
    for (size_t i = 0; i < call->n_outputs; i++)
        if (proxy->outputs[i].data)
            TENON_TRY(hand_over(proxy, i));
    return TENON_OK;
}
