/* The XML of an IR: parsing it, finding things in it, and blaming a line of it. */
#include "xml.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>

#include "common/lookalikes.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlParserCtxt, xmlFreeParserCtxt)

/* libxml2 takes about this much for each tag or attribute, and stops just beyond this depth. */
#define ITEM_BYTES 256
#define MAX_DEPTH 250

typedef struct {
    TenonSource *source;
    size_t n_read_bytes;
    bool has_root, is_net;
    TenonStatus status; /* the first failure */
} Reading;

static Reading *reading_of(void *parser)
{
    return ((xmlParserCtxt *)parser)->_private;
}

static int read_bytes(void *context, char *buffer, int n_wanted_bytes)
{
    Reading *reading = context;
    size_t n_bytes = MIN((size_t)n_wanted_bytes, reading->source->n_bytes - reading->n_read_bytes);
    size_t n_items = 0;

    memcpy(buffer, reading->source->bytes + reading->n_read_bytes, n_bytes);
    reading->n_read_bytes += n_bytes;
    for (size_t i = 0; i < n_bytes; i++)
        n_items += buffer[i] == '<' || buffer[i] == '=';
    if (reading->status == TENON_OK)
        reading->status = tenon_count_memory(reading->source, n_bytes + n_items * ITEM_BYTES);
    return reading->status == TENON_OK ? (int)n_bytes : -1;
}

/* An element's own field for its line has only 16 bits. */
static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int n_namespaces, const xmlChar **namespaces,
                          int n_attributes, int n_defaulted, const xmlChar **attributes)
{
    xmlParserCtxt *parser = context;
    Reading *reading = reading_of(parser);

    /* A file may be cut off within the name. */
    if (!reading->has_root)
        reading->is_net = g_ascii_strcasecmp((const char *)name, "net") == 0 ||
                          (parser->input->cur >= parser->input->end &&
                           g_str_has_prefix("net", (const char *)name));
    reading->has_root = true;
    xmlSAX2StartElementNs(parser, name, prefix, uri, n_namespaces, namespaces, n_attributes,
                          n_defaulted, attributes);
    if (parser->node)
        parser->node->_private = GINT_TO_POINTER(xmlSAX2GetLineNumber(parser));
    if (parser->nodeNr > MAX_DEPTH)
        reading->status = tenon_fail(reading->source, TENON_LIMIT_EXCEEDED,
                                     "line %d: the XML's elements nest deeper than %d",
                                     xmlSAX2GetLineNumber(parser), MAX_DEPTH);
    if (!reading->is_net || reading->status != TENON_OK)
        xmlStopParser(parser);
}

static void refuse_entity(void *parser, const xmlChar *name, G_GNUC_UNUSED int type,
                          G_GNUC_UNUSED const xmlChar *public_id,
                          G_GNUC_UNUSED const xmlChar *system_id, G_GNUC_UNUSED xmlChar *content)
{
    Reading *reading = reading_of(parser);

    reading->status = tenon_fail(reading->source, TENON_MALFORMED_MODEL,
                                 "line %d: the XML declares the entity '%s', and an IR has none",
                                 xmlSAX2GetLineNumber(parser), (const char *)name);
    xmlStopParser(parser);
}

/* Whether the root's end tag is near the end, in UTF-8 or UTF-16. The parser's own cursor cannot
 * tell: an error in decoding comes while its buffer moves. */
static bool has_end_tag(const TenonSource *source)
{
    char tail[4096] = "";
    size_t length = 0;

    for (size_t i = source->n_bytes - MIN(source->n_bytes, sizeof tail - 1); i < source->n_bytes;
         i++)
        if (g_ascii_isgraph(source->bytes[i]))
            tail[length++] = g_ascii_tolower((char)source->bytes[i]);
    return strstr(tail, "</net>") != NULL;
}

/* Versions of libxml2 disagree on whether the error is const. */
static void note_error(void *context, const xmlError *error)
{
    Reading *reading = reading_of(context);

    if (error->level != XML_ERR_FATAL || reading->status != TENON_OK)
        return;

    g_autofree char *reason = g_strdup(error->message ? error->message : "");
    bool is_cut = reading->n_read_bytes == reading->source->n_bytes &&
                  error->code != XML_ERR_DOCUMENT_END && !has_end_tag(reading->source);

    g_strdelimit(g_strchomp(reason), "\n", ' ');
    if (error->code == XML_ERR_DOCUMENT_EMPTY)
        reading->status = TENON_DECLINED;
    else if (error->code == XML_ERR_NO_MEMORY)
        reading->status = tenon_fail(reading->source, TENON_OUT_OF_MEMORY, "%s", reason);
    else
        reading->status =
            tenon_fail(reading->source, is_cut ? TENON_TRUNCATED_MODEL : TENON_MALFORMED_MODEL,
                       "line %d: the XML is %s: %s", xmlSAX2GetLineNumber(context),
                       is_cut ? "cut short" : "malformed", reason);
}

/* What goes wrong in decoding text reaches only the thread's handler, which would print it. */
static xmlDoc *read_document(xmlParserCtxt *parser, Reading *reading)
{
    xmlStructuredErrorFunc hosts_handler = xmlStructuredError;
    void *hosts_context = xmlStructuredErrorContext;

    parser->_private = reading;
    parser->sax->startElementNs = start_element;
    parser->sax->entityDecl = refuse_entity;
    xmlSetStructuredErrorFunc(parser, (xmlStructuredErrorFunc)note_error);

    xmlDoc *document = xmlCtxtReadIO(parser, read_bytes, NULL, reading, NULL, NULL,
                                     XML_PARSE_NONET | XML_PARSE_NOBLANKS | XML_PARSE_COMPACT);

    xmlSetStructuredErrorFunc(hosts_context, hosts_handler);
    return document;
}

TenonStatus xml_parse(TenonSource *source, xmlDoc **out_document)
{
    g_autoptr(xmlParserCtxt) parser = xmlNewParserCtxt();
    Reading reading = {source};

    if (!parser)
        return TENON_OUT_OF_MEMORY;
    /* OpenVINO allows blanks before the declaration. */
    while (reading.n_read_bytes < source->n_bytes &&
           g_ascii_isspace(source->bytes[reading.n_read_bytes]))
        reading.n_read_bytes++;

    g_autoptr(xmlDoc) document = read_document(parser, &reading);
    bool is_named_xml = source->name && g_str_has_suffix(source->name, ".xml");

    if (reading.has_root ? !reading.is_net
                         : !is_named_xml || lookalike_find(source->bytes, source->n_bytes))
        return TENON_DECLINED;
    TENON_TRY(reading.status);
    if (!document)
        return tenon_fail(source, TENON_MALFORMED_MODEL, "the XML is malformed");
    *out_document = g_steal_pointer(&document);
    return TENON_OK;
}

static bool is_element(const xmlNode *node, const char *name)
{
    return node->type == XML_ELEMENT_NODE && (!name || strcmp((const char *)node->name, name) == 0);
}

static const xmlNode *find_from(const xmlNode *node, const char *name)
{
    while (node && !is_element(node, name))
        node = node->next;
    return node;
}

const xmlNode *xml_child(const xmlNode *parent, const char *name)
{
    return parent ? find_from(parent->children, name) : NULL;
}

const xmlNode *xml_next(const xmlNode *element, const char *name)
{
    return find_from(element->next, name);
}

/* Without entities, a value is one piece of text. */
const char *xml_value(const xmlAttr *attribute)
{
    const xmlNode *text = attribute->children;

    return text && text->content ? (const char *)text->content : "";
}

const char *xml_text(const xmlNode *element, const char *name, const char *fallback)
{
    for (const xmlAttr *at = element ? element->properties : NULL; at; at = at->next)
        if (strcmp((const char *)at->name, name) == 0)
            return xml_value(at);
    return fallback;
}

TenonStatus xml_int(const void *handle, const xmlNode *element, const char *name,
                    int64_t *out_value)
{
    g_autofree char *text = g_strdup(xml_text(element, name, NULL));

    if (!text)
        return xml_fail(handle, element, TENON_MALFORMED_MODEL, "<%s> has no %s",
                        (const char *)element->name, name);
    if (!g_ascii_string_to_signed(g_strstrip(text), 10, INT64_MIN, INT64_MAX, out_value, NULL))
        return xml_fail(handle, element, TENON_MALFORMED_MODEL,
                        "the %s of <%s> is '%.100s', which is no integer", name,
                        (const char *)element->name, text);
    return TENON_OK;
}

void xml_blame(const void *handle, const xmlNode *element, const char *format, ...)
{
    const xmlNode *layer = element;
    int line = GPOINTER_TO_INT(element->_private);
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *message = g_strdup_vprintf(format, arguments);

    va_end(arguments);
    while (layer && !is_element(layer, "layer"))
        layer = layer->parent;
    if (layer)
        tenon_set_message(handle, "line %d, layer '%s' (%s): %s", line, xml_text(layer, "name", ""),
                          xml_text(layer, "type", "no type"), message);
    else
        tenon_set_message(handle, "line %d: %s", line, message);
}
