/* Quantises a model with one float32 input, on samples that lie end to end in a raw file.
 *
 *     quantize MODEL SAMPLES OUTPUT.onnx */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/ext/quantizer.h>

typedef struct {
    TenonRuntime *runtime;
    TenonGraph *graph;
    FILE *file;
    TenonValue *sample;
    char *ranges, *option;
} Job;

static TenonStatus read_sample(void *context, size_t index, const TenonValue **out_inputs)
{
    const Job *job = context;

    if (index == 0 && fseek(job->file, 0, SEEK_SET) != 0)
        return tenon_fail(job->runtime, TENON_FILE_ERROR, "the samples cannot be read again");
    if (fread(job->sample->data, tenon_tensor_n_bytes(job->sample), 1, job->file) != 1)
        return TENON_DECLINED;
    out_inputs[0] = job->sample;
    return TENON_OK;
}

static TenonStatus print_error(void *context, const TenonLayerError *error)
{
    (void)context;
    printf("%s %s %g\n", error->opcode ? error->opcode : "output", error->name,
           error->opcode ? error->own_error : error->total_error);
    return TENON_OK;
}

static TenonStatus quantize(Job *job, const char *model, const char *output)
{
    TenonSamples samples = {TENON_SAMPLES_INIT, .read = read_sample, .context = job};
    const char *options[] = {"method=percentile", NULL, NULL};

    TENON_TRY(tenon_runtime_new(NULL, &job->runtime));
    TENON_TRY(tenon_graph_load(job->runtime, model, NULL, &job->graph));
    TENON_TRY(tenon_value_new(job->runtime, job->graph->inputs[0]->type, &job->sample));

    TENON_TRY(tenon_graph_calibrate(job->graph, options, &samples, &job->ranges));

    size_t n_bytes = sizeof "ranges=" + strlen(job->ranges);

    job->option = malloc(n_bytes);
    if (!job->option)
        return tenon_fail(job->runtime, TENON_OUT_OF_MEMORY, "there is no memory for the ranges");
    snprintf(job->option, n_bytes, "ranges=%s", job->ranges);
    options[1] = job->option;
    TENON_TRY(tenon_graph_measure_quantization(job->graph, options, &samples, print_error, NULL));
    TENON_TRY(tenon_graph_transform(job->graph, "quantize", options));
    return tenon_graph_save(job->graph, output, NULL);
}

int main(int argc, char **argv)
{
    Job job = {.file = argc == 4 ? fopen(argv[2], "rb") : NULL};

    if (!job.file) {
        fputs("usage: quantize MODEL SAMPLES OUTPUT.onnx\n", stderr);
        return 2;
    }

    TenonStatus status = quantize(&job, argv[1], argv[3]);

    if (status != TENON_OK)
        fprintf(stderr, "%s\n", tenon_error_message());
    fclose(job.file);
    free(job.option);
    tenon_free(job.ranges);
    tenon_value_free(job.sample);
    tenon_graph_free(job.graph);
    tenon_runtime_free(job.runtime);
    return status != TENON_OK;
}
