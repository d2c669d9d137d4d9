/* What the fuzz targets share. Each defines the first two functions, for libFuzzer or replay.c. */
#pragma once

#include "../../tools/cli/cli.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes);

/* Changes @input a little, perhaps by a piece of @donor, which is another input or a copy. */
void fuzz_mutate(GRand *random, GString *input, const GString *donor);

/* Picks by @number, which an input must settle, the instruction set and what fuzz_exercise() does
 * besides compiling and running. */
void fuzz_vary(size_t number);

/* One for each instruction set, with all plugins open. */
TenonRuntime *fuzz_runtime(void);

/* @name within the folder that TENON_SEEDS names, which tests/fuzz/seeds.py has filled. */
char *fuzz_seed_path(const char *name);

/* Writes @name in a folder of this process's own, and returns its path. */
char *fuzz_write(const char *name, const void *bytes, size_t n_bytes);

/* Whether @status is OK. Aborts if it blames Tenon itself, or comes without a message. */
bool fuzz_check(TenonStatus status);

/* Small made-up numbers of @type, in which an open dim is 2. NULL if that is large or no tensor. */
TenonValue *fuzz_value_like(const TenonValue *type);

/* Reads all of @value, so that a sanitizer sees one that is smaller than it claims. */
void fuzz_read_whole(const TenonValue *value);

/* Compiles and runs @graph. @feeds is NULL, or has values for some inputs by name.
 * @options is NULL, or has those of the model and of the session. Returns whether it ran. */
bool fuzz_exercise(const TenonGraph *graph, GHashTable *feeds, char *const *options);

/* Likewise for the model at @path, if that loads. */
void fuzz_exercise_file(const char *path);

/* Likewise for a model in memory, beside the files in the seeds' folder `external`. */
void fuzz_exercise_bytes(const void *bytes, size_t n_bytes);

/* How many models have been exercised, and how many of them ran to the end. */
extern size_t fuzz_n_exercised, fuzz_n_ran;

/* runs.c */

enum { FUZZ_KEY_BYTES = 3 };

/* Loads and infers the run of the tests whose name is nearest to @key, so that an input keeps its
 * meaning when runs are added. Yields each input's value by name. NULL on failure. */
TenonGraph *fuzz_load_run(const uint8_t *key, GHashTable **out_feeds);
