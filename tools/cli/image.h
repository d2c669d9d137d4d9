/* Images as inputs: decoded, then arranged to the input's size and channels. */
#pragma once

#include "cli.h"

#define MAX_CHANNELS 4

/* An element is (pixel - mean) * scale, with pixels from 0 to 255. */
typedef struct {
    size_t n_values; /* none, one for all channels, or one for each */
    double at[MAX_CHANNELS];
} PerChannel;

typedef struct {
    gboolean resizes;
    PerChannel mean, scale;
} ImageOptions;

/* Yields a float32 tensor that fits the shape of @input. Declines if @bytes are no whole image. */
TenonStatus image_read(const Cli *cli, const char *bytes, size_t n_bytes, const TenonValue *input,
                       const ImageOptions *options, TenonValue **out_tensor);
