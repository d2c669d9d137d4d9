/* OpenVINO's names for element types, which its loader and its operators both read. */
#pragma once

#include <tenon/plugin.h>

/* The type that the IR calls @name, such as "f32" or "FP32", in either case; else TENON_NO_DTYPE.
 */
TenonDType element_type_find(const char *name);
