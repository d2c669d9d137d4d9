/* What the CTC decoders and the CTC loss share. */
#pragma once

#include <tenon/plugin.h>

/* In `run`: the blank's class, from input @index, or else the last of @n_classes. Fails with
 * INVALID_DATA. */
TENON_MUST_USE TenonStatus ctc_blank_read(const TenonCall *call, size_t index, int64_t n_classes,
                                          int64_t *out_blank);
