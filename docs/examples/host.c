/* A host program: runs a model on one float32 input, and prints its first output.
 *
 *     cc host.c -o host $(pkg-config --cflags --libs tenon)
 *     ./host model.onnx [plugin=FILE]
 */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

static TenonStatus run(TenonModel *model, TenonSession *session)
{
    const TenonOperand *input = tenon_model_graph(model)->inputs[0];
    size_t n_elements = input->type->n_elements;
    float *data = calloc(n_elements, sizeof *data);
    TenonTensor x = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = input->type->rank,
                     .dims = input->type->dims, .data = data};

    for (size_t i = 0; data && i < n_elements; i++)
        data[i] = (float)i;

    TenonStatus status = tenon_session_bind(session, input->name, &x);

    if (status == TENON_OK)
        status = tenon_session_run(session);
    free(data);
    return status;
}

int main(int argc, char **argv)
{
    TenonRuntime *runtime = NULL;
    TenonModel *model = NULL;
    TenonSession *session = NULL;

    if (argc < 2) {
        fprintf(stderr, "usage: %s MODEL [plugin=FILE]\n", argv[0]);
        return 2;
    }

    TenonStatus status = tenon_runtime_new((const char *const *)argv + 2, &runtime);

    if (status == TENON_OK)
        status = tenon_model_load(runtime, argv[1], NULL, &model);
    if (status == TENON_OK)
        status = tenon_session_new(model, NULL, &session);
    if (status == TENON_OK)
        status = run(model, session);

    if (status == TENON_OK) {
        const TenonTensor *y = tenon_session_output(session, 0);

        for (size_t i = 0; y->dtype == TENON_F32 && i < y->n_elements; i++)
            printf("%g\n", ((const float *)y->data)[i]);
    } else {
        fprintf(stderr, "%s: %s\n", tenon_status_name(status), tenon_error_message());
    }
    tenon_session_free(session);
    tenon_model_free(model);
    tenon_runtime_free(runtime);
    return status == TENON_OK ? 0 : 1;
}
