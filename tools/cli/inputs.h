/* From the files that people have to a model's inputs. */
#pragma once

#include <tenon/ext/value_codec.h>

#include "cli.h"

/* -i, and the options for images. */
extern const GOptionEntry input_options[], image_input_options[];

/* If they are not, tenon_error_message() says why. */
bool input_options_are_valid(const Cli *cli);

/* Whether any was given, though no image has been read. */
bool image_options_went_unused(void);

/* Reads a .npy file, an image or an ONNX .pb file, told apart by content, as a value for an
 * operand of @type. Its element type is left as the file has it. */
TenonStatus value_read(const Cli *cli, const char *path, const TenonValue *type,
                       TenonValue **out_value);

/* Replaces a tensor by one of @type's element type, as tensor_convert() allows. */
TenonStatus value_fit(const Cli *cli, const TenonValue *type, TenonValue **value);

/* Fits @value to @input, and binds it. */
TenonStatus input_bind(const Cli *cli, TenonSession *session, const TenonOperand *input,
                       TenonValue **value);

/* Binds the inputs that the options give. @out_values, to be freed after the runs, has an entry
 * for each input of @model, NULL where none was given. */
TenonStatus inputs_bind(const Cli *cli, const TenonModel *model, TenonSession *session,
                        GPtrArray **out_values);

/* For the inputs that a run needs and such @values lack: the first fails, the second invents. */
TenonStatus inputs_require(const Cli *cli, const TenonGraph *graph, const TenonSession *session,
                           const GPtrArray *values);
TenonStatus inputs_make_up(const Cli *cli, const TenonGraph *graph, TenonSession *session,
                           GPtrArray *values);

TenonStatus find_pb_codec(const Cli *cli, const TenonValueCodec **out_codec);
