/* A face detector and a streaming voice detector on one runtime. The first runs asynchronously,
 * while this thread feeds the second, whose state the session carries from chunk to chunk.
 *
 *     cc watch_and_listen.c -o watch_and_listen $(pkg-config --cflags --libs tenon)
 *     ffmpeg -i photo.jpg -s 320x240 -f rawvideo -pix_fmt rgb24 photo.rgb
 *     ffmpeg -i speech.wav -ar 16000 -ac 1 -f f32le speech.f32
 *     ./watch_and_listen ultraface.onnx silero_vad.onnx photo.rgb speech.f32
 */
#include <stdio.h>
#include <tenon/tenon.h>

enum { HEIGHT = 240, WIDTH = 320, N_ANCHORS = 4420 };
enum { N_CONTEXT = 64, N_CHUNK = 512, SAMPLE_RATE = 16000 };

static TenonRuntime *runtime;
static TenonSession *watcher, *listener;
static float scores[N_ANCHORS][2], boxes[N_ANCHORS][4];

static TenonTensor floats(void *data, int rank, const int64_t *dims)
{
    return (TenonTensor){TENON_VALUE_INIT, .dtype = TENON_F32, .rank = rank, .dims = dims,
                         .data = data};
}

static TenonStatus open_session(const char *path, const char *const *model_options,
                                const char *const *options, TenonSession **out_session)
{
    TenonModel *model;

    TENON_TRY(tenon_model_load(runtime, path, model_options, &model));

    TenonStatus status = tenon_session_new(model, options, out_session);

    tenon_model_free(model);
    return status;
}

static void print_best_face(void *context, TenonSession *session, TenonStatus status)
{
    int best = 0;

    (void)session;
    if (status != TENON_OK)
        return;
    for (int i = 0; i < N_ANCHORS; i++)
        best = scores[i][1] > scores[best][1] ? i : best;
    fprintf(context, "face %f at %f %f %f %f\n", scores[best][1], boxes[best][0], boxes[best][1],
            boxes[best][2], boxes[best][3]);
}

static TenonStatus start_watching(const uint8_t *rgb)
{
    static float pixels[HEIGHT * WIDTH * 3];
    TenonTensor image = floats(pixels, 4, (int64_t[]){1, 3, HEIGHT, WIDTH});
    TenonTensor all_scores = floats(scores, 3, (int64_t[]){1, N_ANCHORS, 2});
    TenonTensor all_boxes = floats(boxes, 3, (int64_t[]){1, N_ANCHORS, 4});

    for (int i = 0; i < HEIGHT * WIDTH * 3; i++)
        pixels[i] = (float)(rgb[i] - 127) / 128;

    /* The model takes planes of one colour; the strides show it interleaved pixels as such. */
    int64_t byte_strides[] = {0, sizeof(float), sizeof(float[WIDTH][3]), sizeof(float[3])};

    TENON_TRY(tenon_session_bind_strided(watcher, "input", &image, byte_strides));
    TENON_TRY(tenon_session_bind_output(watcher, "scores", &all_scores));
    TENON_TRY(tenon_session_bind_output(watcher, "boxes", &all_boxes));
    return tenon_session_run_async(watcher, print_best_face, stdout);
}

static TenonStatus listen_to(FILE *audio)
{
    float samples[N_CONTEXT + N_CHUNK] = {0};
    TenonTensor window = floats(samples, 2, (int64_t[]){1, N_CONTEXT + N_CHUNK});
    TenonTensor rate = {TENON_VALUE_INIT, .dtype = TENON_I64, .data = &(int64_t){SAMPLE_RATE}};

    TENON_TRY(tenon_session_bind(listener, "input", &window));
    TENON_TRY(tenon_session_bind(listener, "sr", &rate));
    while (fread(samples + N_CONTEXT, sizeof(float), N_CHUNK, audio) == N_CHUNK) {
        TENON_TRY(tenon_session_run(listener));
        printf("voice %f\n", *(const float *)tenon_session_output(listener, 0)->data);
        memcpy(samples, samples + N_CHUNK, sizeof(float[N_CONTEXT]));
    }
    return TENON_OK;
}

static TenonStatus run(const char *face_path, const char *voice_path, const uint8_t *rgb,
                       FILE *audio)
{
    const char *watching[] = {"timeout_ms=60000", NULL};
    const char *one_stream[] = {"shape=state=2x1x128", NULL};
    const char *listening[] = {"state=state=stateN", "max_threads=1", NULL};

    TENON_TRY(tenon_runtime_new(NULL, &runtime));
    TENON_TRY(open_session(face_path, NULL, watching, &watcher));
    TENON_TRY(open_session(voice_path, one_stream, listening, &listener));
    TENON_TRY(start_watching(rgb));
    TENON_TRY(listen_to(audio));
    return tenon_session_wait(watcher);
}

int main(int argc, char **argv)
{
    static uint8_t rgb[HEIGHT * WIDTH * 3];
    FILE *photo = argc == 5 ? fopen(argv[3], "rb") : NULL;
    FILE *audio = argc == 5 ? fopen(argv[4], "rb") : NULL;
    int exit_status = 2;

    if (!photo || !audio || fread(rgb, sizeof rgb, 1, photo) != 1) {
        fprintf(stderr, "usage: %s FACE_MODEL VOICE_MODEL PHOTO.rgb SPEECH.f32\n", argv[0]);
    } else {
        exit_status = run(argv[1], argv[2], rgb, audio) != TENON_OK;
        if (exit_status != 0)
            fprintf(stderr, "%s\n", tenon_error_message());
    }
    tenon_session_free(watcher);
    tenon_session_free(listener);
    tenon_runtime_free(runtime);
    if (photo)
        fclose(photo);
    if (audio)
        fclose(audio);
    return exit_status;
}
