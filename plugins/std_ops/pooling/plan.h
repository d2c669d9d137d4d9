/* What the poolings share: the output's shape, and which input pixels each output pixel covers.
 *
 * A tensor is seen as images of pixels. With channels last, an image is a batch item and a pixel
 * has all the channels; with channels first, an image is one channel and a pixel one element. */
#pragma once

#include "common/window.h"

/* What a windowed pooling accepts. */
#define POOL_ATTRIBUTES WINDOW_ATTRIBUTES ", ceil_mode: int = 0"
#define MAX_POOL_ATTRIBUTES POOL_ATTRIBUTES ", storage_order: int = 0"
#define AVERAGE_POOL_ATTRIBUTES POOL_ATTRIBUTES ", count_include_pad: int = 0"

typedef enum { POOL_MAX, POOL_AVERAGE, POOL_LP } PoolKind;

/* The `data` of a pooling's descriptor. */
typedef struct {
    PoolKind kind;
    bool is_global, is_channels_last;
} PoolForm;

#define POOL_FORM(...) (&(const PoolForm){__VA_ARGS__})

/* One output position's taps along one axis, without those in the padding. */
typedef struct {
    size_t first, n_taps;
    size_t n_counted; /* what an average divides by */
} PoolSpan;

/* The windows of neighbouring output pixels along the last axis. Tap t in row r of window w is
 * pixel rows[r] + spans[w].first + t * dilation of the input. */
typedef struct {
    const size_t *rows;
    size_t n_rows;
    double n_counted_rows;
    const PoolSpan *spans;
    size_t n_spans, dilation;
} PoolStrip;

typedef struct {
    Window window;
    const PoolSpan *spans[WINDOW_MAX_AXES]; /* for each output position */
    size_t n_image_pixels;                  /* of one input image */
    size_t n_channels;                      /* of a pixel */
    size_t n_out_pixels;                    /* of all images */
    size_t max_rows, max_taps;              /* of a window */
} PoolPlan;

/* The `infer` and `prepare` of any pooling. The plan is a PoolPlan. */
TenonStatus pool_infer(TenonCall *call);
TenonStatus pool_prepare(TenonCall *call);

/* The longest strip that starts at output pixel @begin and stops before @end. Its rows lie in
 * @worker's scratch, until that worker's next strip. */
PoolStrip pool_strip_at(const TenonCall *call, size_t begin, size_t end, size_t worker);
