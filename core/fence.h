/* Where the files that a model names may really lie. */
#pragma once

#include "error.h"

/* The real paths of the folders that are open to a model in @folder, whose own file really lies in
 * @home, which may be NULL. The host has opened @link_folders too. */
GStrv fence_new(const char *folder, const char *home, const char *const *link_folders);

/* Fails with MALFORMED_MODEL unless @name, as it is spelt, stays in the folder that it starts in.
 */
TenonStatus fence_check_name(const char *name);

/* Fails with MALFORMED_MODEL unless @real_path, to which @name leads, is within @fence. */
TenonStatus fence_check_path(GStrv fence, const char *name, const char *real_path);
