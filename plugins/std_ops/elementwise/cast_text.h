/* Cast to and from strings, written and read as in the C locale whatever the host's is. */
#pragma once

#include "common/convert.h"

/* Writes output 0 from input 0, one of which holds strings and the other numbers. Fails with
 * INVALID_DATA on a string that is no number, or with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus cast_text(TenonCall *call, ConvertMode mode);
