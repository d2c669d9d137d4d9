/* The geometry of a sliding window, as convolutions and poolings describe it in attributes. */
#pragma once

#include <tenon/plugin.h>

#define WINDOW_MAX_AXES (TENON_MAX_RANK - 2)

/* The largest kernel size, stride, dilation or pad. */
#define WINDOW_MAX_EXTENT INT32_MAX

/* What window_read() reads, for an operator's `attributes`. It honours `ceil_mode` too. */
#define WINDOW_ATTRIBUTES                                                                          \
    "auto_pad: NOTSET|SAME_UPPER|SAME_LOWER|VALID = NOTSET, kernel_shape?: ints, "                 \
    "strides?: ints, dilations?: ints, pads?: ints"

typedef enum { PAD_NOTSET, PAD_SAME_UPPER, PAD_SAME_LOWER, PAD_VALID } AutoPad;

static inline bool auto_pad_is_same(AutoPad auto_pad)
{
    return auto_pad == PAD_SAME_UPPER || auto_pad == PAD_SAME_LOWER;
}

/* How much of an axis's @total padding goes before it. Only SAME_UPPER puts an odd one after. */
static inline int64_t auto_pad_begin(AutoPad auto_pad, int64_t total)
{
    return auto_pad == PAD_SAME_UPPER ? total / 2 : total - total / 2;
}

/* Tap k of output o reads input o * stride + k * dilation - pad_begin. */
typedef struct {
    int64_t n_in, n_out; /* negative while unknown */
    int64_t kernel, stride, dilation, pad_begin, pad_end;
} WindowAxis;

typedef struct {
    int n_axes;
    AutoPad auto_pad;
    WindowAxis axis[WINDOW_MAX_AXES];
} Window;

/* Checks and reads the attributes for an input of spatial dims @in_dims, leaving n_out and
 * automatic pads open. @kernel_dims are the weights' spatial dims, or NULL if there are none. */
TENON_MUST_USE TenonStatus window_read_attrs(const TenonCall *call, int n_axes,
                                             const int64_t *in_dims, const int64_t *kernel_dims,
                                             Window *out_window);

/* Likewise, and works out the pads and the output's size. */
TENON_MUST_USE TenonStatus window_read(const TenonCall *call, int n_axes, const int64_t *in_dims,
                                       const int64_t *kernel_dims, Window *out_window);

/* The input positions from a window's first tap to its last. */
static inline int64_t window_extent(const WindowAxis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}
