/* Joins two models, the first one's "y" to the second one's "x". Then runs the whole, and each
 * model as a stage of its own, and prints the results, which are the same.
 *
 * Usage: join_and_stage FIRST SECOND, of which FIRST takes four floats */
#include <stdio.h>
#include <tenon/tenon.h>

static TenonRuntime *runtime;
static TenonSession *whole, *front, *back;

static TenonStatus import(TenonGraph *graph, const char *name, const char *path)
{
    TenonGraph *part;

    TENON_TRY(tenon_graph_load(runtime, path, NULL, &part));

    TenonStatus status = tenon_graph_import(graph, part, name);

    tenon_graph_free(part);
    return status;
}

static TenonStatus open_session(const TenonGraph *graph, const char *option, TenonSession **out)
{
    TenonModel *model;

    TENON_TRY(tenon_model_compile(graph, (const char *[]){option, NULL}, &model));

    TenonStatus status = tenon_session_new(model, NULL, out);

    tenon_model_free(model);
    return status;
}

static void print(const TenonTensor *y)
{
    for (size_t i = 0; y->dtype == TENON_F32 && i < y->n_elements; i++)
        printf("%g ", ((const float *)y->data)[i]);
    putchar('\n');
}

static TenonStatus run(TenonGraph *graph, const char *first_path, const char *second_path)
{
    const char *edges[] = {"from=first/y", "to=second/x", NULL};
    TenonTensor x = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 1, .dims = (int64_t[]){4},
                     .data = (float[]){0, 1, 2, 3}};

    TENON_TRY(import(graph, "first", first_path));
    TENON_TRY(import(graph, "second", second_path));
    TENON_TRY(tenon_graph_transform(graph, "join", edges));

    TENON_TRY(open_session(graph, NULL, &whole));
    TENON_TRY(tenon_session_bind(whole, "first/x", &x));
    TENON_TRY(tenon_session_run(whole));
    print(tenon_session_output(whole, 0));

    TENON_TRY(open_session(graph, "transform=stage model=first", &front));
    TENON_TRY(open_session(graph, "transform=stage model=second", &back));
    TENON_TRY(tenon_session_bind(front, "first/x", &x));
    TENON_TRY(tenon_session_run(front));
    TENON_TRY(tenon_session_bind(back, "first/y", tenon_session_output(front, 0)));
    TENON_TRY(tenon_session_run(back));
    print(tenon_session_output(back, 0));
    return TENON_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s FIRST SECOND\n", argv[0]);
        return 2;
    }

    TenonStatus status = tenon_runtime_new(NULL, &runtime);

    if (status == TENON_OK) {
        TenonGraph *graph = tenon_graph_new(runtime);

        status = run(graph, argv[1], argv[2]);
        tenon_graph_free(graph);
    }
    if (status != TENON_OK)
        fprintf(stderr, "%s: %s\n", tenon_status_name(status), tenon_error_message());
    tenon_session_free(back);
    tenon_session_free(front);
    tenon_session_free(whole);
    tenon_runtime_free(runtime);
    return status == TENON_OK ? 0 : 1;
}
