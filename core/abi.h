/* Reading the structs that plugins and hosts fill in, which may come from an older header. */
#pragma once

#include "error.h"

#define SIZE_THROUGH(Type, field) (offsetof(Type, field) + sizeof(((Type *)0)->field))

/* The size that each had when it was frozen. These never change. */
#define FIRST_SIZE_TenonAttr SIZE_THROUGH(TenonAttr, graph)
#define FIRST_SIZE_TenonHost SIZE_THROUGH(TenonHost, declare_part)
#define FIRST_SIZE_TenonLoader SIZE_THROUGH(TenonLoader, save_options)
#define FIRST_SIZE_TenonOp SIZE_THROUGH(TenonOp, destroy)
#define FIRST_SIZE_TenonRule SIZE_THROUGH(TenonRule, apply)
#define FIRST_SIZE_TenonTransform SIZE_THROUGH(TenonTransform, files)
#define FIRST_SIZE_TenonValue SIZE_THROUGH(TenonValue, pitch)

/* Accepts the @size of a @Type from any release up to this one. Fails with ABI_MISMATCH for a newer
 * one, and with @misuse for a size that none had. Read a later field than those above through
 * ABI_COPY(), or after TENON_HAS(). */
#define ABI_CHECK(Type, size, misuse)                                                              \
    abi_check(#Type, size, FIRST_SIZE_##Type, sizeof(Type), misuse)

static inline TenonStatus abi_check(const char *what, size_t size, size_t first_size,
                                    size_t own_size, TenonStatus misuse)
{
    if (size > own_size)
        return fail(TENON_ABI_MISMATCH,
                    "it needs a newer Tenon than %s: its %s has %zu bytes, and ours has %zu",
                    tenon_version(), what, size, own_size);
    if (size < first_size)
        return fail(misuse, "a %s gives its size as %zu: start it with its INIT macro", what, size);
    return TENON_OK;
}

/* Copies the checked struct at @from to @to, with zeros for the fields that it lacks. Yields @to.
 */
#define ABI_COPY(to, from) abi_copy(to, sizeof *(from), from, (from)->struct_size)

static inline void *abi_copy(void *to, size_t own_size, const void *from, size_t size)
{
    memcpy(memset(to, 0, own_size), from, size);
    return memcpy(to, &own_size, sizeof own_size);
}
