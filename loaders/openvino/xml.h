/* The XML of an IR: parsing it, finding things in it, and blaming a line of it. */
#pragma once

#include <glib.h>
#include <libxml/tree.h>
#include <tenon/plugin.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

/* Declines unless the root is <net>. Nothing but @source is read, and entities are refused. Fails
 * with TRUNCATED_MODEL or MALFORMED_MODEL. */
TENON_MUST_USE TenonStatus xml_parse(TenonSource *source, xmlDoc **out_document);

/* The first child of @parent, or the next sibling of @element, that is called @name, or with NULL
 * anything. NULL if there is none, or no @parent. */
const xmlNode *xml_child(const xmlNode *parent, const char *name);
const xmlNode *xml_next(const xmlNode *element, const char *name);

#define FOR_EACH_CHILD(child, parent, name)                                                        \
    for (const xmlNode *child = xml_child(parent, name); (child); (child) = xml_next(child, name))

const char *xml_value(const xmlAttr *attribute);

/* Attribute @name of @element, or @fallback if either is missing. */
const char *xml_text(const xmlNode *element, const char *name, const char *fallback);

/* Reads a required attribute. Fails with MALFORMED_MODEL. */
TENON_MUST_USE TenonStatus xml_int(const void *handle, const xmlNode *element, const char *name,
                                   int64_t *out_value);

/* As tenon_fail(), with the line of @element and the layer that it is in before the message. */
#define xml_fail(handle, element, status, ...) (xml_blame(handle, element, __VA_ARGS__), (status))
TENON_PRINTF(3, 4)
void xml_blame(const void *handle, const xmlNode *element, const char *format, ...);
