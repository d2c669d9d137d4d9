/* Runs batches of any size up to 8 in memory that the host sets aside once, and traces the nodes.
 * The model's input "x" has rows of four floats.
 *
 *     cc fixed_memory.c -o fixed_memory $(pkg-config --cflags --libs tenon)
 *     ./fixed_memory model.onnx
 */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

static TenonRuntime *runtime;
static TenonModel *model;
static TenonSession *session;
static void *arena;

static TenonStatus print_node(void *context, const TenonEvent *event)
{
    fprintf(context, "%s took %.1f us on thread %zu\n", event->call->node->opcode,
            1e6 * event->seconds, event->thread);
    return TENON_OK;
}

static TenonStatus run(const char *path)
{
    const char *options[] = {"max_shape=x=8x4", "reuse=any", "memory_limit=1M", "check=nan", NULL};
    float rows[8][4] = {{1, 2, 3, 4}};
    size_t n_bytes;

    TENON_TRY(tenon_runtime_new(NULL, &runtime));
    TENON_TRY(tenon_model_load(runtime, path, NULL, &model));
    TENON_TRY(tenon_session_new(model, options, &session));
    TENON_TRY(tenon_session_arena_size(session, &n_bytes));
    arena = aligned_alloc(64, n_bytes);
    TENON_TRY(tenon_session_set_arena(session, arena, n_bytes));
    TENON_TRY(tenon_session_set_observer(session, print_node, stderr));

    for (int64_t n_rows = 1; n_rows <= 8; n_rows++) {
        TenonTensor x = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 2,
                         .dims = (int64_t[]){n_rows, 4}, .data = rows};

        TENON_TRY(tenon_session_bind(session, "x", &x));
        TENON_TRY(tenon_session_run(session));
        printf("%g, with %zu bytes of Tenon's\n",
               *(const float *)tenon_session_output(session, 0)->data,
               tenon_session_memory_size(session));
    }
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
    free(arena);
    return status == TENON_OK ? 0 : 1;
}
