/* The steps of a model's way through Tenon. Files are written in the current folder. */
#include "steps.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <tenon/ext/quantizer.h>
#include <tenon/ext/value_codec.h>
#include <unistd.h>

#define REPLACE(field, value, release)                                                             \
    ({                                                                                             \
        g_clear_pointer(&(field), release);                                                        \
        (field) = (value);                                                                         \
    })

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonGraph, tenon_graph_free)

GPtrArray *values_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)tenon_value_free);
}

void job_clear(Job *job)
{
    tenon_session_free(job->session);
    tenon_model_free(job->model);
    tenon_graph_free(job->graph);
    tenon_free(job->ranges);
    g_clear_pointer(&job->inputs, g_ptr_array_unref);
    g_bytes_unref(job->bytes);
}

static TenonStatus load(Job *job)
{
    g_clear_pointer(&job->graph, tenon_graph_free);
    return tenon_graph_load(job->runtime, job->path, NULL, &job->graph);
}

static TenonStatus load_memory(Job *job)
{
    g_clear_pointer(&job->graph, tenon_graph_free);
    return tenon_graph_load_memory(job->runtime, g_bytes_get_data(job->bytes, NULL),
                                   g_bytes_get_size(job->bytes), ".", NULL, &job->graph);
}

static gpointer fill_pipe(gpointer bytes)
{
    int pipe = open("pipe", O_WRONLY);

    G_GNUC_UNUSED ssize_t n_written =
        write(pipe, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

    close(pipe);
    return NULL;
}

static TenonStatus load_pipe(Job *job)
{
    GThread *writer = mkfifo("pipe", 0600) == 0 ? g_thread_new(NULL, fill_pipe, job->bytes) : NULL;

    job->path = "pipe";

    TenonStatus status = load(job);

    g_thread_join(writer);
    unlink("pipe");
    return status;
}

static TenonStatus compile(Job *job)
{
    g_clear_pointer(&job->model, tenon_model_free);
    return tenon_model_compile(job->graph, job->model_options, &job->model);
}

static const TenonValueCodec *codec_of(const Job *job)
{
    return tenon_runtime_extension(job->runtime, TENON_ONNX_VALUE_CODEC);
}

static TenonStatus decode(Job *job)
{
    REPLACE(job->inputs, values_new(), g_ptr_array_unref);
    for (guint i = 0; i < job->feeds->len; i++) {
        GBytes *feed = job->feeds->pdata[i];
        TenonValue *input;

        TENON_TRY(codec_of(job)->read(job->runtime, g_bytes_get_data(feed, NULL),
                                      g_bytes_get_size(feed),
                                      tenon_model_graph(job->model)->inputs[i]->type, &input));
        g_ptr_array_add(job->inputs, input);
    }
    return TENON_OK;
}

static TenonStatus open_session(Job *job)
{
    g_clear_pointer(&job->session, tenon_session_free);
    return tenon_session_new(job->model, job->session_options, &job->session);
}

static TenonStatus bind(Job *job)
{
    for (guint i = 0; i < job->inputs->len; i++)
        TENON_TRY(tenon_session_bind(job->session, tenon_model_graph(job->model)->inputs[i]->name,
                                     job->inputs->pdata[i]));
    return TENON_OK;
}

static TenonStatus run(Job *job)
{
    return tenon_session_run(job->session);
}

static TenonStatus encode(Job *job)
{
    g_autoptr(GPtrArray) results = values_new();

    for (const TenonValue *output; (output = tenon_session_output(job->session, results->len));) {
        TenonValue *result;

        TENON_TRY(codec_of(job)->write(job->runtime, output, "", &result));
        g_ptr_array_add(results, result);
    }
    g_ptr_array_extend_and_steal(job->results, g_steal_pointer(&results));
    return TENON_OK;
}

static TenonStatus save_onnx(Job *job)
{
    return tenon_graph_save(job->graph, job->path = "saved.onnx",
                            (const char *[]){"external_data=on", NULL});
}

static TenonStatus save_engine(Job *job)
{
    return tenon_model_save(job->model, job->path = "saved.tenon", NULL);
}

static TenonStatus save_onnx_memory(Job *job)
{
    void *bytes;
    size_t n_bytes;

    TENON_TRY(tenon_graph_save_memory(job->graph, ".onnx", NULL, &bytes, &n_bytes));
    REPLACE(job->bytes, g_bytes_new_with_free_func(bytes, n_bytes, tenon_free, bytes),
            g_bytes_unref);
    return TENON_OK;
}

static TenonStatus save_engine_memory(Job *job)
{
    void *bytes;
    size_t n_bytes;

    TENON_TRY(tenon_model_save_memory(job->model, NULL, &bytes, &n_bytes));
    REPLACE(job->bytes, g_bytes_new_with_free_func(bytes, n_bytes, tenon_free, bytes),
            g_bytes_unref);
    return TENON_OK;
}

/* Changes a bit of the first weight. */
static TenonStatus refit(Job *job)
{
    const char *name = tenon_model_weight(job->model, 0)->name;
    TenonValue *weight;
    TenonModel *refitted;

    TENON_TRY(tenon_model_copy_weight(job->model, name, &weight));
    ((uint8_t *)weight->data)[2] ^= 1;

    TenonStatus status =
        tenon_model_refit(job->model, 1, &name, (const TenonValue *[]){weight}, &refitted);

    tenon_value_free(weight);
    if (status == TENON_OK)
        REPLACE(job->model, refitted, tenon_model_free);
    return status;
}

static TenonStatus read_sample(void *context, size_t index, const TenonValue **out_inputs)
{
    const GPtrArray *inputs = context;

    memcpy(out_inputs, inputs->pdata, inputs->len * sizeof *inputs->pdata);
    return index == 0 ? TENON_OK : TENON_DECLINED;
}

static TenonStatus calibrate(Job *job)
{
    return tenon_graph_calibrate(job->graph, (const char *[]){"method=percentile", NULL},
                                 &(TenonSamples){TENON_SAMPLES_INIT, read_sample, job->inputs},
                                 &job->ranges);
}

static TenonStatus quantize(Job *job)
{
    g_autofree char *ranges = g_strconcat("ranges=", job->ranges, NULL);
    g_autoptr(TenonGraph) graph = tenon_graph_clone(job->graph);

    TENON_TRY(tenon_graph_transform(graph, "quantize", (const char *[]){ranges, NULL}));
    REPLACE(job->graph, g_steal_pointer(&graph), tenon_graph_free);
    return TENON_OK;
}

const Step steps[] = {
    {"load", load},
    {"load_memory", load_memory},
    {"load_pipe", load_pipe},
    {"compile", compile},
    {"decode", decode},
    {"open", open_session},
    {"bind", bind},
    {"run", run},
    {"encode", encode},
    {"save_onnx", save_onnx},
    {"save_onnx_memory", save_onnx_memory},
    {"save_engine", save_engine},
    {"save_engine_memory", save_engine_memory},
    {"refit", refit},
    {"calibrate", calibrate},
    {"quantize", quantize},
    {NULL},
};
