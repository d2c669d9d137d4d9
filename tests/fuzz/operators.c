/* Fuzzes operators. An input picks one of the runs that the tests have made, in any format, and
 * then lists edits to its attributes, shapes, types and elements. */
#include <math.h>
#include <tenon/ext/value_codec.h>

#include "fuzz.h"

enum { MAX_EDITS = 8, MAX_LIST = 40 };

static const int64_t ints[] = {
    0,         1,         -1,        2,         3,         4,         5,
    7,         8,         -2,        -3,        -7,        16,        17,
    100,       -100,      255,       4096,      -33,       65536,     INT32_MAX,
    INT32_MIN, 1LL << 31, 1LL << 32, 1LL << 40, 1LL << 62, INT64_MAX, INT64_MIN,
};
static const float floats[] = {0,    1,     -1,    0.5F,  3,      100,      1e-30F,    1e-42F,
                               3e9F, -3e9F, 1e19F, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};

/* The rest of an input, which goes on as zeros. */
typedef struct {
    const uint8_t *at, *end;
} Script;

static size_t choose(Script *script, size_t n_choices)
{
    size_t number = script->at < script->end ? *script->at++ : 0;

    if (n_choices > 256)
        number += 256 * choose(script, 256);
    return n_choices ? number % n_choices : 0;
}

#define PICK(script, array) ((array)[choose(script, G_N_ELEMENTS(array))])

static gint compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The model of each run, in a folder with its inputs. */
static GPtrArray *list_models(void)
{
    g_autofree char *runs = fuzz_seed_path("runs");
    g_autoptr(GDir) dir = g_dir_open(runs, 0, NULL);
    GPtrArray *models = g_ptr_array_new();

    for (const char *name; (name = g_dir_read_name(dir));)
        g_ptr_array_add(models, g_strdup_printf("%s/%s/model%s", runs, name, strrchr(name, '.')));
    g_ptr_array_sort(models, compare_names);
    return models;
}

/* Each input's name to its value in the run, or to a made-up one. */
static GHashTable *read_feeds(const TenonGraph *graph, const char *model_path)
{
    const TenonValueCodec *codec = tenon_runtime_extension(fuzz_runtime(), TENON_ONNX_VALUE_CODEC);
    GHashTable *feeds =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tenon_value_free);
    g_autofree char *folder = g_path_get_dirname(model_path);

    for (size_t i = 0; i < graph->n_inputs; i++) {
        g_autofree char *path = g_strdup_printf("%s/input_%zu.pb", folder, i), *bytes = NULL;
        const TenonOperand *input = graph->inputs[i];
        TenonValue *value;
        size_t n_bytes;

        if (!g_file_get_contents(path, &bytes, &n_bytes, NULL) ||
            !fuzz_check(codec->read(graph, bytes, n_bytes, input->type, &value)))
            value = fuzz_value_like(input->type);
        g_hash_table_insert(feeds, g_strdup(input->name), value);
    }
    return feeds;
}

/* Cuts, lengthens or fills a list of @n_values, or changes one of them. Returns the new length. */
static size_t edit_list(Script *script, size_t n_values, int64_t *some_ints, float *some_floats)
{
    size_t action = choose(script, 4), length = action == 0 ? choose(script, MAX_LIST) : n_values;
    size_t first = action == 0 ? n_values : action == 1 ? 0 : choose(script, length);
    size_t end = action < 2 ? length : MIN(first + 1, length);
    size_t number = choose(script, 256);

    for (size_t i = first; i < end; i++) {
        some_ints[i] = ints[number % G_N_ELEMENTS(ints)];
        some_floats[i] = floats[number % G_N_ELEMENTS(floats)];
    }
    return length;
}

/* One that the operator declares, whether or not the node states it. */
static const TenonAttrSpec *choose_attribute(Script *script, const TenonNode *node)
{
    const TenonOp *op = node->op;
    size_t n_specs = 0;

    while (op && tenon_runtime_op_attr(fuzz_runtime(), op, n_specs))
        n_specs++;
    return n_specs ? tenon_runtime_op_attr(fuzz_runtime(), op, choose(script, n_specs)) : NULL;
}

static void edit_attribute(Script *script, TenonNode *node)
{
    const TenonAttrSpec *spec = choose_attribute(script, node);

    if (!spec)
        return;

    const TenonAttr *old = tenon_node_attr(node, spec->name);
    g_auto(GStrv) words = g_strsplit(spec->choices ? spec->choices : "|x|f32|i64", "|", -1);
    int64_t some_ints[MAX_LIST] = {0};
    float some_floats[MAX_LIST] = {0};
    size_t n_values = old->ints || old->floats ? MIN(old->n_values, MAX_LIST) : 0;
    TenonAttr attr = {TENON_ATTR_INIT, .kind = spec->kind};

    for (size_t i = 0; i < n_values; i++) {
        some_ints[i] = old->ints ? old->ints[i] : 0;
        some_floats[i] = old->floats ? old->floats[i] : 0;
    }
    if (spec->kind == TENON_ATTR_INT) {
        attr.i = PICK(script, ints);
    } else if (spec->kind == TENON_ATTR_FLOAT) {
        attr.f = PICK(script, floats);
    } else if (spec->kind == TENON_ATTR_STRING) {
        attr.s = words[choose(script, g_strv_length(words))];
    } else if (spec->kind == TENON_ATTR_INTS || spec->kind == TENON_ATTR_FLOATS) {
        attr.n_values = edit_list(script, n_values, some_ints, some_floats);
        attr.ints = spec->kind == TENON_ATTR_INTS ? some_ints : NULL;
        attr.floats = spec->kind == TENON_ATTR_FLOATS ? some_floats : NULL;
    } else {
        attr.kind = TENON_ATTR_NONE;
    }
    tenon_node_set_attr(node, spec->name, &attr);
}

static void edit_elements(Script *script, TenonValue *x)
{
    size_t size = tenon_dtype_size(x->dtype), first = choose(script, x->n_elements + 1);
    size_t end = MIN(first + 1, x->n_elements), number = choose(script, 256);
    int64_t integer =
        x->dtype == TENON_BOOL ? (int64_t)number & 1 : ints[number % G_N_ELEMENTS(ints)];
    float real = floats[number % G_N_ELEMENTS(floats)];

    for (size_t i = first < end ? first : 0; i < end && size <= sizeof integer; i++) {
        if (x->dtype == TENON_F32)
            ((float *)x->data)[i] = real;
        else if (x->dtype == TENON_F64)
            ((double *)x->data)[i] = real;
        else
            memcpy((char *)x->data + i * size, &integer, size);
    }
}

/* A copy of @x with another dim, rank, type or element; NULL if that cannot be made. */
static TenonValue *edit_tensor(Script *script, const TenonValue *x)
{
    int64_t dims[TENON_MAX_RANK + 1] = {0};
    TenonValue type = {TENON_VALUE_INIT, .dtype = x->dtype, .rank = x->rank, .dims = dims};
    size_t action = choose(script, 8);
    TenonValue *y;

    for (int axis = 0; axis < TENON_MAX_RANK; axis++)
        dims[axis] = axis < x->rank ? x->dims[axis] : 1;
    if (action == 0)
        type.rank = (int)choose(script, TENON_MAX_RANK + 1);
    else if (action == 1)
        type.dtype = (TenonDType)(1 + choose(script, TENON_I2));
    else if (action < 4)
        dims[choose(script, (size_t)x->rank)] = (int64_t)choose(script, 20);
    if (!(y = fuzz_value_like(&type)) || y->dtype != x->dtype || y->dtype == TENON_STRING)
        return y;
    memcpy(y->data, x->data, MIN(tenon_tensor_n_bytes(x), tenon_tensor_n_bytes(y)));
    if (action >= 4)
        edit_elements(script, y);
    return y;
}

/* Gives an input of @node an edited value: as a constant, or as an input with fixed or open dims.
 */
static void edit_input(Script *script, TenonNode *node, GHashTable *feeds)
{
    size_t index = choose(script, node->n_inputs + 1), form = choose(script, 4);
    TenonOperand *input = tenon_node_input(node, MIN(index, node->n_inputs - 1));
    const TenonValue *x = input ? g_hash_table_lookup(feeds, input->name) : NULL;

    if (input && input->is_constant && !fuzz_check(tenon_operand_value(input, &x)))
        return;

    g_autoptr(TenonValue) y = x && x->kind == TENON_TENSOR ? edit_tensor(script, x) : NULL;

    if (!y || form == 0) {
        tenon_node_set_input(node, index,
                             y ? tenon_graph_add_constant(node->graph, NULL, y) : NULL);
        return;
    }

    char *name = g_strdup_printf("edit %u", g_hash_table_size(feeds));
    TenonValue type = {TENON_VALUE_INIT, .dtype = y->dtype,
                       .rank = form == 1 ? TENON_UNKNOWN : y->rank, .dims = y->dims};
    int64_t open_dims[TENON_MAX_RANK];

    memset(open_dims, TENON_UNKNOWN, sizeof open_dims);
    if (form == 2)
        type.dims = open_dims;
    tenon_node_set_input(node, index, tenon_graph_add_input(node->graph, name, &type));
    g_hash_table_insert(feeds, name, g_steal_pointer(&y));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    static GPtrArray *models;
    Script script = {bytes, bytes + n_bytes};
    g_autoptr(TenonGraph) graph = NULL;

    if (!models)
        models = list_models();

    const char *path = models->pdata[choose(&script, 1 << 16) % models->len];

    if (!fuzz_check(tenon_graph_load(fuzz_runtime(), path, NULL, &graph)) || graph->n_nodes == 0 ||
        !fuzz_check(tenon_graph_infer(graph, NULL)))
        return 0;

    g_autoptr(GHashTable) feeds = read_feeds(graph, path);

    for (size_t i = 0; i < MAX_EDITS && script.at < script.end; i++) {
        TenonNode *node = graph->nodes[choose(&script, graph->n_nodes)];

        if (choose(&script, 5) < 2)
            edit_attribute(&script, node);
        else
            edit_input(&script, node, feeds);
    }
    if (g_getenv("TENON_SHOW")) {
        char *text = tenon_graph_dump(graph, TENON_DUMP_TEXT);

        g_printerr("%s\n%s", path, text);
        tenon_free(text);
    }
    fuzz_exercise(graph, feeds);
    return 0;
}
