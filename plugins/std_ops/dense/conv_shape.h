/* The geometry of a convolution or a transposed one, in either layout. */
#pragma once

#include "common/window.h"

#define CONV_ATTRIBUTES "group: int = 1, " WINDOW_ATTRIBUTES
#define CONV_TRANSPOSE_ATTRIBUTES "output_padding?: ints, output_shape?: ints, " CONV_ATTRIBUTES

/* The `data` of an operator. The weights are laid out as in ONNX either way. */
typedef struct {
    bool is_transposed;
    bool is_channels_last;
    bool is_integer; /* its inputs after the weights are not those of fused.h */
} ConvForm;

/* A negative size is unknown. In a transposed convolution, tap k of input i adds to output
 * i * stride + k * dilation - pad_begin, and pad_end may be negative. */
typedef struct {
    bool is_transposed;
    int64_t n_images, n_groups;
    int64_t n_in_channels, n_out_channels;
    Window window;
    int rank;
    int64_t dims[TENON_MAX_RANK]; /* of the output */
} ConvShape;

/* Reads and checks inputs 0 and 1 and the attributes. */
TENON_MUST_USE TenonStatus conv_shape_read(const TenonCall *call, ConvShape *out_shape);

/* The counts that loops need, for a shape that is known and has some output. */
typedef struct {
    size_t n_images, n_groups;
    size_t n_in_channels, n_out_channels;
    size_t group_in, group_out;               /* channels */
    size_t n_in_pixels, n_out_pixels, n_taps; /* of one image, of one window */
} ConvSizes;

ConvSizes conv_sizes(const ConvShape *shape);

double conv_n_flops(const ConvShape *shape);

/* The input position that @tap brings to output @at, or a negative number. */
int64_t conv_tap_source(const WindowAxis *axis, bool is_transposed, int64_t at, int64_t tap);

/* An input pixel and the tap that weighs it, both counted row-major. */
typedef struct {
    size_t pixel, tap;
} ConvTerm;

/* Lists what adds to output @pixel, padding left out, as if there were only the first @n_axes
 * spatial axes. @out_terms has room for one window. Returns how many there are. */
size_t conv_terms(const ConvShape *shape, int n_axes, size_t pixel, ConvTerm *out_terms);

/* In `prepare`, before any other scratch: room for each worker to list one window's terms. */
TENON_MUST_USE TenonStatus conv_reserve_terms(TenonCall *call, const ConvSizes *sizes);

ConvTerm *conv_worker_terms(const TenonCall *call, const ConvSizes *sizes, size_t worker);
