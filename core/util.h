/* What all of the core includes: GLib, the public headers, and a loop. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <tenon/tenon.h>

/* Declares @item for each of the pointers in the GPtrArray @array, which may grow meanwhile. */
#define FOR_EACH_IN(Type, item, array)                                                             \
    for (guint item##_at = 0, item##_goes_on = 1; item##_goes_on && item##_at < (array)->len;      \
         item##_at++)                                                                              \
        for (Type *item = (item##_goes_on = 0, (array)->pdata[item##_at]); !item##_goes_on;        \
             item##_goes_on = 1)
