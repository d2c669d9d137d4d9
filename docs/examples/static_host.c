/* A host that holds Tenon, the ONNX loader and the standard operators, and opens no plugin. It runs
 * a model whose input "x" is four floats.
 *
 *     cc static_host.c -o static_host $(pkg-config --cflags --libs tenon-static)
 */
#include <stdio.h>
#include <tenon/static.h>

static TenonRuntime *runtime;
static TenonModel *model;
static TenonSession *session;

static TenonStatus run(const char *path)
{
    float data[] = {0, 1, 2, 3};
    TenonTensor x = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 1, .dims = (int64_t[]){4},
                     .data = data};

    TENON_TRY(tenon_runtime_new((const char *[]){"search=off", NULL}, &runtime));
    TENON_TRY(tenon_runtime_add_plugin(runtime, tenon_plugin_entry_onnx, TENON_RANK_BUNDLED));
    TENON_TRY(tenon_runtime_add_plugin(runtime, tenon_plugin_entry_std_ops, TENON_RANK_BUNDLED));
    TENON_TRY(tenon_model_load(runtime, path, NULL, &model));
    TENON_TRY(tenon_session_new(model, NULL, &session));
    TENON_TRY(tenon_session_bind(session, "x", &x));
    TENON_TRY(tenon_session_run(session));

    const TenonTensor *y = tenon_session_output(session, 0);

    for (size_t i = 0; y->dtype == TENON_F32 && i < y->n_elements; i++)
        printf("%g\n", ((const float *)y->data)[i]);
    return TENON_OK;
}

int main(int argc, char **argv)
{
    TenonStatus status = run(argc > 1 ? argv[1] : "model.onnx");

    if (status != TENON_OK)
        fprintf(stderr, "%s: %s\n", tenon_status_name(status), tenon_error_message());
    tenon_session_free(session);
    tenon_model_free(model);
    tenon_runtime_free(runtime);
    return status == TENON_OK ? 0 : 1;
}
