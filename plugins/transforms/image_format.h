/* The pixel formats that hosts have and that models take. */
#pragma once

#include <stddef.h>

#define MAX_CHANNELS 4

/* In the order of the table below. A planar format such as NV12 would be a further source. */
#define PIXEL_FORMATS "rgb|bgr|rgba|bgra|gray"

typedef enum { RED, GREEN, BLUE, ALPHA, GRAY } Colour;

typedef struct {
    size_t n_channels;
    Colour colours[MAX_CHANNELS];
} PixelFormat;

static const PixelFormat pixel_formats[] = {
    {3, {RED, GREEN, BLUE}},
    {3, {BLUE, GREEN, RED}},
    {4, {RED, GREEN, BLUE, ALPHA}},
    {4, {BLUE, GREEN, RED, ALPHA}},
    {1, {GRAY}},
};
