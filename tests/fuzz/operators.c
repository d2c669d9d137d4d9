/* Fuzzes operators. An input is the key of one of the runs that the tests have made, in any format;
 * a byte for fuzz_vary(); a byte that says whether to start from the graph as it is compiled, with
 * the private operators that a file may name as well; and then edits. */
#include "edit.h"

enum { VARIANT = FUZZ_KEY_BYTES, STAGE, FIRST_EDIT, MAX_EDITS = 4 };

static TenonGraph *compiled(TenonGraph *source)
{
    g_autoptr(TenonGraph) graph = source;
    g_autoptr(TenonModel) model = NULL;
    g_autoptr(TenonGraph) copy = NULL;

    if (!fuzz_check(tenon_model_compile(graph, NULL, &model)))
        return NULL;
    copy = tenon_graph_clone(tenon_model_graph(model));
    return fuzz_check(tenon_graph_infer(copy, NULL)) ? g_steal_pointer(&copy) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    if (n_bytes < FIRST_EDIT)
        return 0;
    fuzz_vary(bytes[VARIANT]);

    g_autoptr(GHashTable) feeds = NULL;
    g_autoptr(TenonGraph) graph = fuzz_load_run(bytes, &feeds);

    if (graph && bytes[STAGE] % 4 == 0)
        graph = compiled(graph);
    if (!graph)
        return 0;
    for (size_t i = 0; i < MIN((n_bytes - FIRST_EDIT) / EDIT_BYTES, MAX_EDITS); i++)
        edit_graph(bytes + FIRST_EDIT + i * EDIT_BYTES, graph, feeds);
    fuzz_exercise(graph, feeds, NULL);
    return 0;
}

static void scramble(GRand *random, char *bytes, size_t n_bytes)
{
    for (size_t i = 0; i < n_bytes; i++)
        bytes[i] = (char)g_rand_int(random);
}

/* Most edits end in a refusal, which would hide any later one: so a new edit often displaces the
 * old ones. */
void fuzz_mutate(GRand *random, GString *input, G_GNUC_UNUSED const GString *donor)
{
    if (input->len < FIRST_EDIT + EDIT_BYTES) {
        g_string_set_size(input, FIRST_EDIT + EDIT_BYTES);
        scramble(random, input->str, input->len);
        return;
    }

    size_t n_edits = MIN((input->len - FIRST_EDIT) / EDIT_BYTES, MAX_EDITS - 1);
    size_t action = below(random, 10);

    if (action < 3) {
        scramble(random, input->str + VARIANT + below(random, input->len - VARIANT), 1);
        return;
    }
    if (action < 6)
        scramble(random, input->str + VARIANT, FIRST_EDIT - VARIANT);
    if (action == 3)
        scramble(random, input->str, FUZZ_KEY_BYTES);
    g_string_set_size(input, FIRST_EDIT + (1 + below(random, n_edits + 1)) * EDIT_BYTES);
    scramble(random, input->str + input->len - EDIT_BYTES, EDIT_BYTES);
}
