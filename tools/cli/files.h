/* Writing the files that commands produce. */
#pragma once

#include "text.h"

/* These make the file's folder if need be. */
TenonStatus file_write(const Cli *cli, const char *path, const void *bytes, size_t n_bytes);
TenonStatus json_write(const Cli *cli, const char *path, const json_t *json);

/* Writes @value as ONNX's protobuf, which holds @name, if @path ends in ".pb"; else as .npy. */
TenonStatus value_write(const Cli *cli, const char *path, const char *name,
                        const TenonValue *value);
