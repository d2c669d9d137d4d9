/* The calling thread's error message, which gains context as a failure rises. */
#pragma once

#include "util.h"

void error_set_valist(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);
void error_set(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Sets the message and yields @status. */
#define fail(status, ...) (error_set(__VA_ARGS__), (status))

/* Yields @status. If that is a failure, puts "context: " before its message. */
TenonStatus error_in(TenonStatus status, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Brackets a call into a plugin, so that a failure without a message gets one. */
void error_clear(void);
TenonStatus error_explain(TenonStatus status);

/* Formats a message as valid UTF-8 with control characters escaped, whatever a model holds. */
char *printable_valist(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

/* Appends @item to a comma-separated @list. */
void list_append(GString *list, const char *item);
