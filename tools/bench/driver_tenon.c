/* Tenon, for the benchmark. */
#include <stdio.h>
#include <tenon/tenon.h>

#include "driver.h"

static TenonSession *session;

static void check(TenonStatus status)
{
    if (status != TENON_OK)
        die(tenon_status_name(status), tenon_error_message());
}

void runtime_load(const char *library, const char *path, const char *n_threads, size_t n_outputs,
                  const char *const *output_names)
{
    TenonRuntime *runtime;
    TenonModel *model;
    char threads[32];

    (void)library, (void)n_outputs, (void)output_names;
    snprintf(threads, sizeof threads, "threads=%s", n_threads);
    check(tenon_runtime_new((const char *[]){threads, NULL}, &runtime));
    check(tenon_model_load(runtime, path, NULL, &model));
    check(tenon_session_new(model, NULL, &session));
}

void runtime_run(const Step *step)
{
    for (const Tensor *x = step->inputs; x < step->inputs + step->n_inputs; x++) {
        TenonTensor tensor = {TENON_VALUE_INIT, .dtype = (TenonDType)x->dtype, .rank = (int)x->rank,
                              .dims = x->dims, .data = x->data};

        check(tenon_session_bind(session, x->name, &tensor));
    }
    check(tenon_session_run(session));
}

const void *runtime_output(size_t index, size_t element_size, size_t *out_n_bytes)
{
    const TenonTensor *output = tenon_session_output(session, index);

    *out_n_bytes = output->n_elements * element_size;
    return output->data;
}
