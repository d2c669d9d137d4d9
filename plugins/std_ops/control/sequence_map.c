/* SequenceMap: runs a body on the items of some sequences, and on other inputs as they are. */
#include "common/container.h"
#include "std_ops/control/control.h"
#include "std_ops/control/subgraph.h"

/* The body's results: all those for output 0, then all for output 1, and so on. */
typedef struct {
    size_t n_values;
    TenonValue **at;
} Kept;

static void kept_clear(Kept *kept)
{
    for (size_t i = 0; kept->at && i < kept->n_values; i++)
        tenon_value_free(kept->at[i]);
}

static TenonStatus sequence_map_infer_types(TenonCall *call)
{
    const TenonGraph *body = tenon_attr(call, "body")->graph;
    const TenonValue **inputs = tenon_alloc(call, call->n_inputs, sizeof *inputs);
    TenonValue *item_types = tenon_alloc(call, call->n_inputs, sizeof *item_types);

    if (!inputs || !item_types)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(require_subgraph(call, "body", 0, call->n_inputs, call->n_outputs));
    for (size_t i = 0; i < call->n_inputs; i++) {
        const TenonValue *x = call->inputs[i];

        item_types[i] = type_of(x->kind == TENON_SEQUENCE ? x->item_type : x);
        if (x->kind == TENON_TENSOR) {
            item_types[i].rank = x->rank;
            item_types[i].dims = x->dims;
        }
        inputs[i] = &item_types[i];
    }
    TENON_TRY(tenon_subgraph_infer(call, body, inputs, NULL));
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(set_container_type(call, i, TENON_SEQUENCE, body->outputs[i]->type));
    return TENON_OK;
}

static TenonStatus require_equal_lengths(const TenonCall *call)
{
    size_t n_items = call->inputs[0]->n_items;

    for (size_t i = 1; i < call->n_inputs; i++)
        if (call->inputs[i]->kind == TENON_SEQUENCE && call->inputs[i]->n_items != n_items)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "input %zu has %zu items, but input 0 has %zu", i,
                              call->inputs[i]->n_items, n_items);
    return TENON_OK;
}

static TenonStatus sequence_map_run(TenonCall *call)
{
    const TenonGraph *body = tenon_attr(call, "body")->graph;
    size_t n_items = call->inputs[0]->n_items, n_values = n_items * call->n_outputs;
    const TenonValue **inputs = tenon_alloc(call, call->n_inputs, sizeof *inputs);
    const TenonValue **results = tenon_alloc(call, call->n_outputs, sizeof *results);
    __attribute__((cleanup(kept_clear)))
    Kept kept = {n_values, tenon_alloc(call, n_values, sizeof *kept.at)};

    if (!inputs || !results || !kept.at)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(require_equal_lengths(call));
    for (size_t item = 0; item < n_items; item++) {
        for (size_t i = 0; i < call->n_inputs; i++) {
            const TenonValue *x = call->inputs[i];

            inputs[i] = x->kind == TENON_SEQUENCE ? x->items[item] : x;
        }
        TENON_TRY(tenon_subgraph_run(call, body, inputs, results));
        for (size_t i = 0; i < call->n_outputs; i++)
            TENON_TRY(tenon_value_new(call, results[i], &kept.at[i * n_items + item]));
    }
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(set_items(call, i, n_items, (const TenonValue *const *)kept.at + i * n_items));
    return TENON_OK;
}

static const TenonOp sequence_map_op = {
    TENON_OP_INIT,
    .name = "SequenceMap",
    .since = 17,
    .signature = "input: sequence, others?...: tensor|sequence -> outputs...: sequence",
    .attributes = "body: graph",
    .infer_types = sequence_map_infer_types,
    .run = sequence_map_run,
};

const TenonOp *const sequence_map_ops[] = {&sequence_map_op, NULL};
