/* NumPy's .npy files. */
#pragma once

#include "cli.h"

bool npy_recognises(const char *bytes, size_t n_bytes);

/* Reads numbers or strings, in either byte order and either element order. */
TenonStatus npy_read(const Cli *cli, const char *bytes, size_t n_bytes, TenonValue **out_tensor);

/* Encodes a tensor as a uint8 vector. Fails with UNSUPPORTED_TYPE for what NumPy lacks. */
TenonStatus npy_write(const Cli *cli, const TenonValue *tensor, TenonValue **out_bytes);
