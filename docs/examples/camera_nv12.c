/* Gives the digit model a 1080p NV12 frame with padded rows, and prints the digit it shows: a 1.
 *
 * Usage: camera_nv12 digits.onnx */
#include <stdio.h>
#include <tenon/tenon.h>

enum { HEIGHT = 1080, WIDTH = 1920, PITCH = 2048 };
enum { BLACK = 16, WHITE = 235, NO_COLOUR = 128 };

static uint8_t luma[HEIGHT][PITCH], chroma[HEIGHT / 2][PITCH];
static TenonRuntime *runtime;
static TenonModel *model;
static TenonSession *session;

static TenonStatus bind_plane(const char *name, void *bytes, int64_t n_rows)
{
    TenonTensor plane = {TENON_VALUE_INIT, .dtype = TENON_U8, .rank = 3,
                         .dims = (int64_t[]){1, n_rows, WIDTH}, .data = bytes};

    return tenon_session_bind_strided(session, name, &plane, (int64_t[]){0, PITCH, 1});
}

static TenonStatus read_digit(const char *path)
{
    const char *options[] = {"transform=image pixels=nv12 planes=separate fit=crop", NULL};

    TENON_TRY(tenon_runtime_new(NULL, &runtime));
    TENON_TRY(tenon_model_load(runtime, path, options, &model));
    TENON_TRY(tenon_session_new(model, NULL, &session));
    TENON_TRY(bind_plane("image", luma, HEIGHT));
    TENON_TRY(bind_plane("image_uv", chroma, HEIGHT / 2));
    TENON_TRY(tenon_session_run(session));

    const TenonTensor *digit = tenon_session_output(session, 0);
    const float *scores = digit->data;
    size_t best = 0;

    for (size_t i = 1; i < digit->n_elements; i++)
        best = scores[i] > scores[best] ? i : best;
    printf("%zu\n", best);
    return TENON_OK;
}

int main(int argc, char **argv)
{
    /* A broad black stroke on white. */
    memset(luma, WHITE, sizeof luma);
    memset(chroma, NO_COLOUR, sizeof chroma);
    for (int row = 0; row < HEIGHT; row++)
        memset(&luma[row][WIDTH / 2 - 180], BLACK, 360);

    TenonStatus status = read_digit(argc > 1 ? argv[1] : NULL);

    if (status != TENON_OK)
        fprintf(stderr, "%s\n", tenon_error_message());
    tenon_session_free(session);
    tenon_model_free(model);
    tenon_runtime_free(runtime);
    return status != TENON_OK;
}
