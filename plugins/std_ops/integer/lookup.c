/* The private Lookup, and the rule that makes one of any elementwise function from bytes to bytes.
 * The table is that function's own nodes, applied to all 256 codes and folded. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/rules.h"
#include "common/shape.h"
#include "std_ops/integer/quantization.h"

enum { N_CODES = 256, MAX_FUNCTION_NODES = 32 };

static TenonStatus lookup_infer(TenonCall *call)
{
    TENON_TRY(require_shape(call, 1, "the table", LIST(int64_t, N_CODES)));
    return tenon_infer_like_input(call);
}

static TenonStatus lookup_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const uint8_t *x = call->inputs[0]->data, *table = call->inputs[1]->data;
    uint8_t *y = call->outputs[0]->data;

    (void)worker;
    integer_kernels(call->isa).map->look_up(table, end - begin, x + begin, y + begin);
    return TENON_OK;
}

static TenonStatus lookup_run(TenonCall *call)
{
    return tenon_parallel_for(call, call->inputs[0]->n_elements, grain_for(1), lookup_task, call);
}

static const TenonOp lookup = {
    TENON_OP_INIT,         .domain = PRIVATE_DOMAIN,
    .name = "Lookup",      .signature = "x: int8|uint8, table: T -> y: T",
    .dtypes = BYTE_DTYPES, .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer = lookup_infer, .run = lookup_run,
};

const TenonOp *const integer_lookup_ops[] = {&lookup, NULL};

/* Nodes that compute from one tensor of bytes and constants alone, in running order. */
typedef struct {
    TenonOperand *source;
    bool has_vector; /* among its constants, which would give a scalar source an axis */
    size_t n_nodes, n_entered;
    const TenonNode *nodes[MAX_FUNCTION_NODES];
} Function;

static size_t function_find(const Function *function, const TenonNode *node)
{
    size_t i = 0;

    while (i < function->n_nodes && function->nodes[i] != node)
        i++;
    return i;
}

/* How many of @node's first inputs it maps element by element; the others are its parameters. */
static size_t count_mapped(const TenonNode *node)
{
    uint32_t traits = TENON_PURE | TENON_ELEMENTWISE;

    if (quantization_is_per_tensor(node, "QuantizeLinear") ||
        quantization_is_per_tensor(node, "DequantizeLinear") || tenon_node_is(node, LOOKUP))
        return 1;
    return node->op && (node->op->traits & traits) == traits && node->n_outputs == 1
               ? node->n_inputs
               : 0;
}

static bool function_add(Function *function, const TenonNode *node);

static bool function_add_input(Function *function, const TenonNode *node, size_t index)
{
    TenonOperand *x = node->inputs[index];
    const TenonNode *source = node_source(node, index);

    if (x->is_constant) {
        function->has_vector |= x->type->rank == 1;
        return x->type->n_elements == 1 && x->type->rank <= 1;
    }
    /* Arithmetic on integers may fail, for a code that never occurs. */
    if (!tenon_dtype_in(x->type->dtype, BYTE_DTYPES | TENON_FLOATS | BOOLS))
        return false;
    if (!tenon_dtype_in(x->type->dtype, BYTE_DTYPES) || tenon_node_is(source, LOOKUP))
        return source && function_add(function, source);
    if (!tenon_node_is(node, "DequantizeLinear") && !tenon_node_is(node, LOOKUP) &&
        !tenon_node_is(node, "Cast"))
        return false;
    if (!function->source)
        function->source = x;
    return function->source == x;
}

static bool function_add(Function *function, const TenonNode *node)
{
    size_t n_mapped = count_mapped(node);

    if (function_find(function, node) < function->n_nodes)
        return true;
    if (n_mapped == 0 || ++function->n_entered > MAX_FUNCTION_NODES)
        return false;
    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] &&
            !(i < n_mapped ? function_add_input(function, node, i) : node->inputs[i]->is_constant))
            return false;
    function->nodes[function->n_nodes++] = node;
    return true;
}

static TenonOperand *function_tabulate(const Function *function, TenonGraph *patch)
{
    TenonOperand *results[MAX_FUNCTION_NODES], *last = NULL;
    uint8_t codes[N_CODES];

    for (size_t i = 0; i < N_CODES; i++)
        codes[i] = (uint8_t)i;

    TenonValue all = {TENON_VALUE_INIT, .dtype = function->source->type->dtype, .rank = 1,
                      .dims = &(int64_t){N_CODES}, .data = codes};
    TenonOperand *source = tenon_graph_add_constant(patch, NULL, &all);

    for (size_t n = 0; n < function->n_nodes; n++) {
        TenonNode *copy = tenon_graph_copy_node(patch, function->nodes[n]);

        for (size_t i = 0; i < copy->n_inputs; i++) {
            const TenonOperand *x = copy->inputs[i];

            if (x == function->source)
                tenon_node_set_input(copy, i, source);
            else if (x && !x->is_constant)
                tenon_node_set_input(copy, i, results[function_find(function, x->producer)]);
        }
        last = results[n] = copy->outputs[0];
    }
    return last;
}

static TenonStatus tabulate_bytes(const TenonNode *node, TenonGraph *patch)
{
    Function function = {0};

    if (!tenon_dtype_in(node->outputs[0]->type->dtype, BYTE_DTYPES) ||
        !function_add(&function, node) || !function.source ||
        (function.has_vector && function.source->type->rank < 1))
        return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0],
                        APPLY(patch, LOOKUP, function.source, function_tabulate(&function, patch)));
    return TENON_OK;
}

static TenonStatus drop_idle_lookup(const TenonNode *node, TenonGraph *patch)
{
    const TenonValue *table;

    if (!node->inputs[1]->is_constant || node->inputs[1]->type->n_elements != N_CODES ||
        node->inputs[0]->type->dtype != node->outputs[0]->type->dtype)
        return TENON_DECLINED;
    TENON_TRY(tenon_operand_value(node->inputs[1], &table));
    for (size_t i = 0; i < N_CODES; i++)
        if (((const uint8_t *)table->data)[i] != i)
            return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0], node->inputs[0]);
    return TENON_OK;
}

const TenonRule *const integer_lookup_rules[] = {
    RULE(tabulate_bytes, "QuantizeLinear", TENON_PHASE_SIMPLIFY),
    RULE(drop_idle_lookup, LOOKUP, TENON_PHASE_SIMPLIFY),
    NULL,
};
