/* The attributes that many layers share: element types, broadcasting and windows. */
#pragma once

#include "common/openvino_types.h"

/* In `infer_types`: @output has the type that the string attribute @attr names. Fails with
 * UNSUPPORTED_TYPE. */
TENON_MUST_USE TenonStatus element_type_set(TenonCall *call, size_t output, const char *attr);

#define AUTO_BROADCAST_ATTRIBUTES                                                                  \
    "auto_broadcast: numpy|pdpd|none|explicit = numpy, "                                           \
    "auto_broadcast.auto_broadcast_axis: int = -1"

/* In `expand`: yields input @index in a shape that NumPy's rule broadcasts against input @target
 * as `auto_broadcast` asks. Fails with SHAPE_MISMATCH or INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus auto_broadcast_align(const TenonCall *call, TenonGraph *patch,
                                                size_t index, size_t target,
                                                TenonOperand **out_aligned);

#define AUTO_PAD_ATTRIBUTE "auto_pad: explicit|notset|valid|same_lower|same_upper|auto = explicit"
#define IR_WINDOW_ATTRIBUTES                                                                       \
    AUTO_PAD_ATTRIBUTE ", strides?: ints, dilations?: ints, pads_begin?: ints, pads_end?: ints"

/* Gives @node, a standard convolution or pooling, the layer's IR_WINDOW_ATTRIBUTES, and its
 * `kernel` and `rounding_type` if it has those. Fails with INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus window_attrs_copy(const TenonCall *call, TenonNode *node);
