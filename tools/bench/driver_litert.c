/* LiteRT with XNNPACK, for the benchmark. Its wheel has the library but no header, so the few
 * functions that are needed are declared here. Inputs are copied in once, outside the timing. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { CPU_ACCELERATOR = 1, LOCK_TO_READ = 0, LOCK_TO_WRITE = 1, MAX_LITERT_RANK = 8 };

/* A LiteRtRankedTensorType. */
typedef struct {
    int32_t element_type, rank_and_flags;
    int32_t dims[MAX_LITERT_RANK], strides[MAX_LITERT_RANK];
} TensorType;

static const char *library;
static void *environment, *signature, *compiled, **outputs;
static size_t n_outputs;
static int (*run)(void *, size_t, size_t, void **, size_t, void **);

/* Calls the function @name, whose parameters have the @types, with the arguments that follow. */
#define CALL(name, types, ...)                                                                     \
    check(name, ((int(*) types)peer_function(library, name))(__VA_ARGS__))

static void check(const char *name, int status)
{
    char text[32];

    if (status != 0) {
        snprintf(text, sizeof text, "status %d", status);
        die(name, text);
    }
}

/* A buffer for input or output @index of the signature. */
static void *buffer_new(bool is_input, size_t index)
{
    void *tensor, *requirements, *buffer;
    TensorType type = {0};

    CALL(is_input ? "LiteRtGetSignatureInputTensorByIndex"
                  : "LiteRtGetSignatureOutputTensorByIndex",
         (void *, size_t, void **), signature, index, &tensor);
    CALL("LiteRtGetRankedTensorType", (void *, void *), tensor, &type);
    for (size_t axis = 0; axis < MAX_LITERT_RANK; axis++)
        type.dims[axis] = abs(type.dims[axis]); /* an open dim, -1, is run as 1 */
    CALL(is_input ? "LiteRtGetCompiledModelInputBufferRequirements"
                  : "LiteRtGetCompiledModelOutputBufferRequirements",
         (void *, size_t, size_t, void **), compiled, 0, index, &requirements);
    CALL("LiteRtCreateManagedTensorBufferFromRequirements", (void *, void *, void *, void **),
         environment, &type, requirements, &buffer);
    return buffer;
}

/* The buffers are the host's memory, and so stay where they are when they are unlocked. */
static void *buffer_data(void *buffer, int mode, size_t *out_n_bytes)
{
    void *data;

    CALL("LiteRtGetTensorBufferPackedSize", (void *, size_t *), buffer, out_n_bytes);
    CALL("LiteRtLockTensorBuffer", (void *, void **, int), buffer, &data, mode);
    CALL("LiteRtUnlockTensorBuffer", (void *), buffer);
    return data;
}

void runtime_load(const char *library_path, const char *path, const char *n_threads, size_t n_names,
                  const char *const *names)
{
    void *model, *options, *cpu_options;
    char settings[64];

    (void)names;
    library = library_path;
    snprintf(settings, sizeof settings, "num_threads = %s\n", n_threads);
    CALL("LiteRtCreateEnvironment", (int, void *, void **), 0, NULL, &environment);
    CALL("LiteRtCreateModelFromFile", (void *, const char *, void **), environment, path, &model);
    CALL("LiteRtGetModelSignature", (void *, size_t, void **), model, 0, &signature);
    CALL("LiteRtCreateOptions", (void **), &options);
    CALL("LiteRtSetOptionsHardwareAccelerators", (void *, int), options, CPU_ACCELERATOR);
    CALL("LiteRtCreateOpaqueOptions", (const char *, void *, void (*)(void *), void **),
         "cpu_options", strdup(settings), free, &cpu_options);
    CALL("LiteRtAddOpaqueOptions", (void *, void *), options, cpu_options);
    CALL("LiteRtCreateCompiledModel", (void *, void *, void *, void **), environment, model,
         options, &compiled);
    run = peer_function(library, "LiteRtRunCompiledModel");
    n_outputs = n_names;
    outputs = calloc(n_outputs, sizeof *outputs);
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = buffer_new(false, i);
}

void runtime_run(const Step *step)
{
    for (size_t i = 0, n_bytes; i < step->n_inputs && !step->handles[i]; i++) {
        const Tensor *x = &step->inputs[i];

        step->handles[i] = buffer_new(true, i);

        void *data = buffer_data(step->handles[i], LOCK_TO_WRITE, &n_bytes);

        if (n_bytes != x->n_elements * x->element_size)
            die(x->name, "LiteRT has another size for it");
        memcpy(data, x->data, n_bytes);
    }
    check("LiteRtRunCompiledModel",
          run(compiled, 0, step->n_inputs, step->handles, n_outputs, outputs));
}

const void *runtime_output(size_t index, size_t element_size, size_t *out_n_bytes)
{
    (void)element_size;
    return buffer_data(outputs[index], LOCK_TO_READ, out_n_bytes);
}
