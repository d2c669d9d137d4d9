/* ONNX Runtime with its default options, for the benchmark. Its wheel has the library but no
 * header, so functions are taken from the API's table by their positions, which never change. */
#include <stdlib.h>

#include "driver.h"

enum {
    API_VERSION = 16,
    LOG_ERRORS = 3,

    GET_ERROR_MESSAGE = 2,
    CREATE_ENV = 3,
    CREATE_SESSION = 7,
    RUN = 9,
    CREATE_SESSION_OPTIONS = 10,
    SET_INTRA_OP_NUM_THREADS = 24,
    CREATE_TENSOR_WITH_DATA = 49,
    GET_TENSOR_DATA = 51,
    GET_ELEMENT_COUNT = 64,
    GET_TENSOR_TYPE_AND_SHAPE = 65,
    CREATE_CPU_MEMORY_INFO = 69,
    RELEASE_VALUE = 96,
};

static void *const *api;
static void *session, *memory_info, **outputs;
static const char *const *output_names;
static const char **input_names;
static size_t n_outputs;

#define API(index, ...) ((void *(*)(__VA_ARGS__))api[index])

static void check(void *status)
{
    if (status)
        die("ONNX Runtime", API(GET_ERROR_MESSAGE, void *)(status));
}

void runtime_load(const char *library, const char *model, const char *n_threads, size_t n_names,
                  const char *const *names)
{
    void *const *base = ((void *(*)(void))peer_function(library, "OrtGetApiBase"))();
    void *env, *options;

    api = ((void *(*)(uint32_t))base[0])(API_VERSION);
    check(API(CREATE_ENV, int, const char *, void **)(LOG_ERRORS, "bench", &env));
    check(API(CREATE_SESSION_OPTIONS, void **)(&options));
    check(API(SET_INTRA_OP_NUM_THREADS, void *, int)(options, (int)strtol(n_threads, NULL, 10)));
    check(
        API(CREATE_SESSION, void *, const char *, void *, void **)(env, model, options, &session));
    check(API(CREATE_CPU_MEMORY_INFO, int, int, void **)(0, 0, &memory_info));
    n_outputs = n_names;
    output_names = names;
    outputs = calloc(n_outputs, sizeof *outputs);
}

void runtime_run(const Step *step)
{
    if (!input_names)
        input_names = calloc(step->n_inputs + 1, sizeof *input_names);
    for (size_t i = 0; i < step->n_inputs && !step->handles[i]; i++) {
        const Tensor *x = &step->inputs[i];

        input_names[i] = x->name;
        check(API(CREATE_TENSOR_WITH_DATA, void *, void *, size_t, const int64_t *, size_t, int,
                  void **)(memory_info, x->data, x->n_elements * x->element_size, x->dims, x->rank,
                           x->dtype, &step->handles[i]));
    }
    for (size_t i = 0; i < n_outputs; i++) {
        API(RELEASE_VALUE, void *)(outputs[i]);
        outputs[i] = NULL;
    }
    check(API(RUN, void *, void *, const char **, void **, size_t, const char *const *, size_t,
              void **)(session, NULL, input_names, step->handles, step->n_inputs, output_names,
                       n_outputs, outputs));
}

const void *runtime_output(size_t index, size_t element_size, size_t *out_n_bytes)
{
    void *shape, *data;

    check(API(GET_TENSOR_TYPE_AND_SHAPE, void *, void **)(outputs[index], &shape));
    check(API(GET_ELEMENT_COUNT, void *, size_t *)(shape, out_n_bytes));
    check(API(GET_TENSOR_DATA, void *, void **)(outputs[index], &data));
    *out_n_bytes *= element_size;
    return data;
}
