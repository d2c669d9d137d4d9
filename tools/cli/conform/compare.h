/* Holding one value against another. */
#pragma once

#include "cli.h"

/* A float may be off by absolute + relative * |expected|. NaN equals NaN. */
typedef struct {
    double relative, absolute;
    bool is_scaled; /* @absolute grows with the largest expected magnitude, as rounding does */
} Tolerance;

/* @tolerance as it holds for each number of @expected: scaled, and none for integers. */
Tolerance tolerance_for(Tolerance tolerance, const TenonTensor *expected);
bool numbers_agree(long double got, long double want, Tolerance tolerance);

/* Fails with INVALID_DATA, naming the first difference. */
TenonStatus values_compare(const Cli *cli, const TenonValue *actual, const TenonValue *expected,
                           Tolerance tolerance);

/* The type of @value as text, as tenon_graph_describe() gives it. */
const char *value_describe(const Cli *cli, const TenonValue *value);
