/* The share of the CPUs that Linux's control groups grant this process. */
#pragma once

#include <stddef.h>

/* The tightest quota of its group and those above, rounded up to whole CPUs; SIZE_MAX if there is
 * none. @root is the folder that holds `proc`, and under which the groups are mounted. */
size_t cgroup_n_cpus(const char *root);
