/* OpenVINO on the CPU, held to float32 and tuned for latency, for the benchmark. */
#include <tenon/value.h>

#include "driver.h"

typedef struct {
    int64_t rank;
    const int64_t *dims;
} Shape;

static const char *library;
static void *request;
static int (*set_tensor)(void *request, const char *name, void *tensor), (*infer)(void *request);

#define API(name, ...) ((int (*)(__VA_ARGS__))peer_function(library, name))

static void check(int status)
{
    if (status != 0)
        die("OpenVINO", ((const char *(*)(void))peer_function(library, "ov_get_last_err_msg"))());
}

static int element_type(const Tensor *tensor)
{
    static const int types[64] = {
        [TENON_BOOL] = 1, [TENON_F16] = 3, [TENON_F32] = 4,  [TENON_F64] = 5,
        [TENON_I8] = 7,   [TENON_I32] = 9, [TENON_I64] = 10, [TENON_U8] = 16};

    if (!types[tensor->dtype])
        die(tensor->name, "the benchmark cannot give OpenVINO this type");
    return types[tensor->dtype];
}

void runtime_load(const char *path, const char *model, const char *n_threads, size_t n_outputs,
                  const char *const *output_names)
{
    void *core, *compiled;

    (void)n_outputs, (void)output_names;
    library = path;
    check(API("ov_core_create", void **)(&core));
    check(API("ov_core_compile_model_from_file", void *, const char *, const char *, size_t,
              void **, ...)(core, model, "CPU", 6, &compiled, "INFERENCE_NUM_THREADS", n_threads,
                            "INFERENCE_PRECISION_HINT", "f32", "PERFORMANCE_HINT", "LATENCY"));
    check(API("ov_compiled_model_create_infer_request", void *, void **)(compiled, &request));
    set_tensor = API("ov_infer_request_set_tensor", void *, const char *, void *);
    infer = API("ov_infer_request_infer", void *);
}

void runtime_run(const Step *step)
{
    static const Step *bound;

    for (size_t i = 0; i < step->n_inputs && step != bound; i++) {
        const Tensor *x = &step->inputs[i];

        if (!step->handles[i])
            check(API("ov_tensor_create_from_host_ptr", int, Shape, void *, void **)(
                element_type(x), (Shape){(int64_t)x->rank, x->dims}, x->data, &step->handles[i]));
        check(set_tensor(request, x->name, step->handles[i]));
    }
    bound = step;
    check(infer(request));
}

const void *runtime_output(size_t index, size_t element_size, size_t *out_n_bytes)
{
    void *tensor, *data;

    (void)element_size;
    check(API("ov_infer_request_get_output_tensor_by_index", void *, size_t,
              void **)(request, index, &tensor));
    check(API("ov_tensor_get_byte_size", void *, size_t *)(tensor, out_n_bytes));
    check(API("ov_tensor_data", void *, void **)(tensor, &data));
    return data;
}
