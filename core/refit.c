/* A model's weights by their original names: reading them, and compiling anew with others. */
#include "model.h"
#include "packs.h"
#include "sections.h"

/* Maps the name of each weight to its operand, or to NULL if several have it. */
static GHashTable *index_weights(const TenonModel *model)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH_IN (TenonOperand, weight, model->weights)
        g_hash_table_insert(index, (gpointer)weight->name,
                            g_hash_table_contains(index, weight->name) ? NULL : weight);
    return index;
}

/* On failure, NULL with a message. */
static const Operand *find_weight(GHashTable *index, const char *name)
{
    gpointer weight = NULL;

    if (!name || !g_hash_table_lookup_extended(index, name, NULL, &weight))
        error_set("the model has no weight '%s'", name ? name : "(NULL)");
    else if (!weight)
        error_set("several weights are called '%s'", name);
    return weight;
}

/* @value as one whose content is copied wherever it is assigned. */
static TenonValue unshared(const Value *value)
{
    TenonValue view = value->pub;

    view.owner = NULL;
    return view;
}

const TenonOperand *tenon_model_weight(const TenonModel *model, size_t index)
{
    return index < model->weights->len ? model->weights->pdata[index] : NULL;
}

TenonStatus tenon_model_copy_weight(const TenonModel *model, const char *name,
                                    TenonValue **out_value)
{
    g_autoptr(GHashTable) index = index_weights(model);
    const Operand *weight = find_weight(index, name);

    *out_value = NULL;
    if (!weight)
        return TENON_NOT_FOUND;
    TENON_TRY(error_in(section_verify(weight->constant.pub.owner), "constant '%s'", name));
    return value_new((TenonValue[]){unshared(&weight->constant)}, out_value);
}

static TenonStatus replace_weight(Operand *weight, const TenonValue *value)
{
    g_auto(Value) given;

    value_init(&given);
    TENON_TRY(value_borrow(&given, value));
    if (!types_equal(weight->pub.type, value) || !shapes_equal(weight->pub.type, value))
        return fail(TENON_REFIT_MISMATCH, "it is %s, and cannot become %s",
                    type_describe(weight->pub.type, NULL), type_describe(value, NULL));
    return operand_set_constant(weight, (TenonValue[]){unshared(&given)});
}

TenonStatus tenon_model_refit(const TenonModel *model, size_t n_weights, const char *const *names,
                              const TenonValue *const *values, TenonModel **out_model)
{
    g_autoptr(GHashTable) index = index_weights(model);
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    g_autoptr(TenonGraph) source = &graph_clone(model->source, twins)->pub;
    Store *store = GRAPH(source)->store;

    *out_model = NULL;
    TENON_TRY(store_check(store));
    for (size_t i = 0; i < n_weights; i++) {
        const Operand *weight = find_weight(index, names[i]);
        gpointer twin;

        if (!weight)
            return TENON_REFIT_MISMATCH;
        if (!g_hash_table_steal_extended(twins, weight, NULL, &twin))
            return fail(TENON_REFIT_MISMATCH, "weight '%s' is given twice", names[i]);
        TENON_TRY(error_in(replace_weight(twin, values[i]), "weight '%s'", names[i]));
    }
    g_hash_table_unref(store->inherited);
    store->inherited = packs_list(model->packs);
    return tenon_model_compile(source, NULL, out_model);
}
