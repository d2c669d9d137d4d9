/* Gives the digit model a 1080p BGR frame as it is, and prints the digit that it shows: a 1.
 *
 * Usage: camera_frame digits.onnx */
#include <stdio.h>
#include <tenon/tenon.h>

enum { HEIGHT = 1080, WIDTH = 1920, N_CHANNELS = 3 };

static uint8_t pixels[HEIGHT][WIDTH][N_CHANNELS];
static TenonRuntime *runtime;
static TenonModel *model;
static TenonSession *session;

static TenonStatus read_digit(const char *path)
{
    const char *options[] = {"transform=image pixels=bgr fit=crop", NULL};
    TenonTensor frame = {TENON_VALUE_INIT, .dtype = TENON_U8, .rank = 4,
                         .dims = (int64_t[]){1, HEIGHT, WIDTH, N_CHANNELS}, .data = pixels};

    TENON_TRY(tenon_runtime_new(NULL, &runtime));
    TENON_TRY(tenon_model_load(runtime, path, options, &model));
    TENON_TRY(tenon_session_new(model, NULL, &session));
    TENON_TRY(tenon_session_bind(session, "image", &frame));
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
    memset(pixels, UINT8_MAX, sizeof pixels);
    for (int row = 0; row < HEIGHT; row++)
        memset(pixels[row][WIDTH / 2 - 180], 0, 360 * sizeof pixels[0][0]);

    TenonStatus status = read_digit(argc > 1 ? argv[1] : NULL);

    if (status != TENON_OK)
        fprintf(stderr, "%s\n", tenon_error_message());
    tenon_session_free(session);
    tenon_model_free(model);
    tenon_runtime_free(runtime);
    return status != TENON_OK;
}
