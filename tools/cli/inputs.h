/* From the files that people have to a model's inputs. */
#pragma once

#include <tenon/ext/value_codec.h>

#include "cli.h"

/* -i, --resize, --mean and --scale. */
extern const GOptionEntry input_options[];

/* Reads a .npy file, an image or an ONNX .pb file, told apart by content, as a value for an
 * operand of @type. Its element type is left as the file has it. */
TenonStatus value_read(const Cli *cli, const char *path, const TenonValue *type,
                       TenonValue **out_value);

/* Binds the inputs that the options give. @out_values, to be freed after the runs, has an entry
 * for each input of @model, NULL where none was given. */
TenonStatus inputs_bind(const Cli *cli, const TenonModel *model, TenonSession *session,
                        GPtrArray **out_values);

TenonStatus find_pb_codec(const Cli *cli, const TenonValueCodec **out_codec);
