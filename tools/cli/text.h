/* Output in which a model's names stay text, whatever bytes they hold. */
#pragma once

#include <jansson.h>

#include "cli.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Prints a line, with control characters and invalid UTF-8 replaced. */
void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A JSON string, or null for NULL. */
json_t *json_text(const char *text);

void print_json(const json_t *report);

/* A command builds one report, and prints that as JSON or reads its text from it with these.
 * What @object lacks is "" or 0. */
const char *text_in(const json_t *object, const char *key);
double number_in(const json_t *object, const char *key);

/* The strings of an array, or else the member @key of its objects, between commas; to be freed. */
char *join_texts(const json_t *array, const char *key);

/* "com.acme::Foo", to be freed. */
char *opcode_of(const TenonOp *op);
