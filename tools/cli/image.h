/* Images as inputs: decoded, then arranged to the input's size and channels. */
#pragma once

#include "cli.h"

/* The texts, or NULL, are options of the `image` transform. */
typedef struct {
    gboolean resizes, is_bgr;
    char *fit, *mean, *scale;
} ImageOptions;

/* Whether they suit some image; if not, tenon_error_message() says why. */
bool image_options_are_valid(const Cli *cli, const ImageOptions *options);

/* Yields a float32 or uint8 tensor that fits the shape of @input. Declines if @bytes are no whole
 * image. */
TenonStatus image_read(const Cli *cli, const char *bytes, size_t n_bytes, const TenonValue *input,
                       const ImageOptions *options, TenonValue **out_tensor);
