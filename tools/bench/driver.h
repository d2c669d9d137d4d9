/* What the benchmark asks of each runtime. One of them and driver.c make a program, so that each is
 * called through its C API and has a process to itself. Failures end that process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_RANK = 16 };

typedef struct {
    const char *name;
    int dtype; /* as ONNX numbers them */
    size_t element_size;
    size_t rank;
    int64_t dims[MAX_RANK];
    size_t n_elements;
    void *data;
} Tensor;

/* The inputs of one run. A model that decodes has several steps, with other shapes in each. */
typedef struct {
    size_t n_inputs;
    Tensor *inputs;
    void **handles; /* one for each input, for the runtime's own use */
} Step;

void runtime_load(const char *library, const char *model, const char *n_threads, size_t n_outputs,
                  const char *const *output_names);
void runtime_run(const Step *step);

/* The data of output @index of the latest run. */
const void *runtime_output(size_t index, size_t element_size, size_t *out_n_bytes);

_Noreturn void die(const char *what, const char *why);

/* A function of a peer's library, which is opened at run time so that the build needs no peer. */
void *peer_function(const char *library, const char *name);
