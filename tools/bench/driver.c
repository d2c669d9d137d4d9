/* Times one runtime on one model, as told by runner.py.
 *
 * Usage: DRIVER LIBRARY MODEL N_THREADS FOLDER. FOLDER/plan describes the outputs and steps, and
 * FOLDER/input_I holds the data. The driver runs each step once, saves FOLDER/output_I and prints
 * its load time. Then, for each number of seconds that it reads, it prints a line of run times. */
#include "driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_OUTPUTS = 256, MAX_SAMPLES = 4096 };

/* Quick runs are timed in groups that last about this long, so that the clock's cost vanishes. */
#define MIN_SAMPLE_SECONDS 1e-4

static const char *output_names[MAX_OUTPUTS];
static size_t output_element_sizes[MAX_OUTPUTS], n_outputs, n_steps;
static Step *steps;

void die(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    _exit(EXIT_FAILURE);
}

void *peer_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY), *function = handle ? dlsym(handle, name) : NULL;

    if (!function)
        die(name, dlerror());
    return function;
}

static void *checked(void *pointer, const char *what)
{
    if (!pointer)
        die(what, strerror(errno));
    return pointer;
}

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static char *read_line(FILE *plan)
{
    char *line;

    if (fscanf(plan, " %m[^\n]", &line) != 1)
        die("plan", "it ends too soon");
    return line;
}

static size_t read_size(FILE *plan)
{
    char *line = read_line(plan);
    size_t size = strtoull(line, NULL, 10);

    free(line);
    return size;
}

static FILE *open_numbered(const char *stem, size_t index, const char *mode)
{
    char path[64];

    snprintf(path, sizeof path, "%s_%zu", stem, index);
    return checked(fopen(path, mode), path);
}

static void read_tensor(FILE *plan, Tensor *tensor)
{
    *tensor = (Tensor){.name = read_line(plan), .n_elements = 1};
    tensor->dtype = (int)read_size(plan);
    tensor->element_size = read_size(plan);
    tensor->rank = read_size(plan) % (MAX_RANK + 1);
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        tensor->dims[axis] = (int64_t)read_size(plan);
        tensor->n_elements *= (size_t)tensor->dims[axis];
    }
}

/* The file holds the last step's input, which is the largest. The others use the start of it. */
static void read_data(size_t index)
{
    const Tensor *last = &steps[n_steps - 1].inputs[index];
    FILE *file = open_numbered("input", index, "rb");
    void *data =
        checked(aligned_alloc(64, (last->n_elements * last->element_size | 63) + 1), "input");

    if (fread(data, last->element_size, last->n_elements, file) != last->n_elements)
        die(last->name, "its file is too short");
    fclose(file);
    for (size_t i = 0; i < n_steps; i++)
        steps[i].inputs[index].data = data;
}

static void read_plan(void)
{
    FILE *plan = checked(fopen("plan", "r"), "plan");
    size_t n_inputs = read_size(plan);

    n_outputs = read_size(plan);
    n_steps = read_size(plan);
    if (n_outputs > MAX_OUTPUTS || n_steps == 0)
        die("plan", "it has too many outputs, or no step");
    for (size_t i = 0; i < n_outputs; i++) {
        output_names[i] = read_line(plan);
        output_element_sizes[i] = read_size(plan);
    }
    steps = checked(calloc(n_steps, sizeof *steps), "steps");
    for (Step *step = steps; step < steps + n_steps; step++) {
        *step = (Step){n_inputs, checked(calloc(n_inputs + 1, sizeof(Tensor)), "inputs"),
                       checked(calloc(n_inputs + 1, sizeof(void *)), "inputs")};
        for (size_t i = 0; i < n_inputs; i++)
            read_tensor(plan, &step->inputs[i]);
    }
    for (size_t i = 0; i < n_inputs; i++)
        read_data(i);
    fclose(plan);
}

static void save_outputs(void)
{
    for (size_t i = 0, n_bytes; i < n_outputs; i++) {
        const void *data = runtime_output(i, output_element_sizes[i], &n_bytes);
        FILE *file = open_numbered("output", i, "wb");

        if (fwrite(data, 1, n_bytes, file) != n_bytes || fclose(file) != 0)
            die(output_names[i], strerror(errno));
    }
}

/* The mean time of a step, over @n_passes through all of them. */
static double sample(size_t n_passes)
{
    double start = seconds_now();

    for (size_t pass = 0; pass < n_passes; pass++)
        for (size_t i = 0; i < n_steps; i++)
            runtime_run(&steps[i]);
    return (seconds_now() - start) / (double)(n_passes * n_steps);
}

static void take_turn(double n_seconds)
{
    static double samples[MAX_SAMPLES];
    double end = seconds_now() + n_seconds;
    size_t n_samples = 0, n_passes = 1;

    do {
        samples[n_samples] = sample(n_passes);
        n_passes = (size_t)(MIN_SAMPLE_SECONDS / samples[n_samples++]) + 1;
    } while (n_samples < 2 || (n_samples < MAX_SAMPLES && seconds_now() < end));
    /* The first found the caches full of another process. */
    for (size_t i = 1; i < n_samples; i++)
        printf("%g ", samples[i]);
    printf("\n");
}

int main(int argc, char **argv)
{
    char line[64];

    if (argc != 5 || chdir(argv[4]) != 0)
        die("usage", "DRIVER LIBRARY MODEL N_THREADS FOLDER");
    setvbuf(stdout, NULL, _IOLBF, 0);
    read_plan();

    double start = seconds_now();

    runtime_load(argv[1], argv[2], argv[3], n_outputs, output_names);

    double loaded = seconds_now();

    runtime_run(&steps[0]);

    double first_result = seconds_now();

    for (size_t i = 1; i < n_steps; i++)
        runtime_run(&steps[i]);
    save_outputs();
    printf("%f %f\n", loaded - start, first_result);
    while (fgets(line, sizeof line, stdin))
        take_turn(strtod(line, NULL));
    _exit(EXIT_SUCCESS);
}
