/* The pixel formats that hosts have and that models take. */
#pragma once

#include <stddef.h>

#define MAX_CHANNELS 4

/* In the order of the table below. */
#define PIXEL_FORMATS "rgb|bgr|rgba|bgra|gray"
#define N_PIXEL_FORMATS 5

/* Further sources, in the order of YuvFormat. They are converted to the first format above. */
#define YUV_FORMATS "nv12|i420"

typedef enum { RED, GREEN, BLUE, ALPHA, GRAY } Colour;

typedef struct {
    size_t n_channels;
    Colour colours[MAX_CHANNELS];
} PixelFormat;

static const PixelFormat pixel_formats[N_PIXEL_FORMATS] = {
    {3, {RED, GREEN, BLUE}},
    {3, {BLUE, GREEN, RED}},
    {4, {RED, GREEN, BLUE, ALPHA}},
    {4, {BLUE, GREEN, RED, ALPHA}},
    {1, {GRAY}},
};
