/* What the fuzz targets share. Each defines LLVMFuzzerTestOneInput(), for libFuzzer or replay.c. */
#pragma once

#include "../../tools/cli/cli.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes);

/* One for the process. */
TenonRuntime *fuzz_runtime(void);

/* @name within the folder that TENON_SEEDS names, which tests/fuzz/seeds.py has filled. */
char *fuzz_seed_path(const char *name);

/* Writes @name in a folder of this process's own, and returns its path. */
char *fuzz_write(const char *name, const void *bytes, size_t n_bytes);

/* Whether @status is OK. Aborts if it blames Tenon itself, or comes without a message. */
bool fuzz_check(TenonStatus status);

/* Small made-up numbers of @type, in which an open dim is 2. NULL if that is large or no tensor. */
TenonValue *fuzz_value_like(const TenonValue *type);

/* Prints, compiles and runs @graph. @feeds is NULL, or has values for some inputs by name. */
void fuzz_exercise(const TenonGraph *graph, GHashTable *feeds);

/* Likewise for the model at @path, if that loads. */
void fuzz_exercise_file(const char *path);

/* How many models have been exercised, and how many of them ran to the end. */
extern size_t fuzz_n_exercised, fuzz_n_ran;
