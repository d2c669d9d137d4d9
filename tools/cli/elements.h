/* Reading and converting a tensor's elements, whatever their type. */
#pragma once

#include "cli.h"

bool dtype_is_float(TenonDType dtype);

/* How many numbers a numeric tensor holds: two for each complex element. */
size_t tensor_n_numbers(const TenonTensor *tensor);

/* Number @index, exactly. This decodes by itself, so that `conform` trusts no plugin. */
long double tensor_number_at(const TenonTensor *tensor, size_t index);

/* Converts numbers to @dtype, which is complex if they are. Floats may be rounded to narrower
 * floats; any other change of a value fails with TYPE_MISMATCH. */
TenonStatus tensor_convert(const Cli *cli, const TenonTensor *tensor, TenonDType dtype,
                           TenonValue **out_tensor);
