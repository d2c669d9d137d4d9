/* Parsing a MANIFEST, and checking its form. */
#include <errno.h>

#include "common/lookalikes.h"
#include "package.h"

#define MAX_MANIFEST_MIB 4 /* parsed, it can take 100 times that */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PORTS "a list of strings like \"0:0:1\", for model:subgraph:position"

bool port_parse(const json_t *text, Port *out_port)
{
    g_auto(GStrv) parts = g_strsplit(json_is_string(text) ? json_string_value(text) : "", ":", 4);
    guint64 numbers[3];

    if (g_strv_length(parts) != G_N_ELEMENTS(numbers))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (!g_ascii_string_to_unsigned(g_strstrip(parts[i]), 10, 0, SIZE_MAX, &numbers[i], NULL))
            return false;
    *out_port = (Port){numbers[0], numbers[1], numbers[2]};
    return true;
}

static bool is_port(const json_t *item)
{
    return port_parse(item, &(Port){0});
}

static bool is_path(const json_t *item)
{
    return json_string_length(item) > 0;
}

/* The first item of @list that does not @fit; @list, or a JSON null, if it is no list; else NULL.
 */
static const json_t *find_misfit(const json_t *list, bool (*fits)(const json_t *item))
{
    if (!json_is_array(list))
        return list ? list : json_null();
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!fits(json_array_get(list, i)))
            return json_array_get(list, i);
    return NULL;
}

static bool is_edge(const json_t *item)
{
    return is_port(json_object_get(item, "from")) &&
           !find_misfit(json_object_get(item, "to"), is_port);
}

static TenonStatus refuse(const TenonSource *file, const char *key, const char *form,
                          const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);

    return tenon_fail(file, TENON_MALFORMED_MODEL,
                      "in " MANIFEST_PATH ", \"%s\" must be %s, but has %.200s", key, form, text);
}

static TenonStatus check_form(const TenonSource *file, const json_t *manifest)
{
    static const struct {
        const char *key, *form;
        bool (*fits)(const json_t *item);
    } lists[] = {
        {"models", "a list of paths", is_path},
        {"pkg-inputs", PORTS, is_port},
        {"pkg-outputs", PORTS, is_port},
        {"model-connect", "a list like [{\"from\": \"0:0:0\", \"to\": [\"1:0:0\"]}]", is_edge},
    };
    const json_t *major = json_object_get(manifest, "major-version");

    if (major && json_number_value(major) != 1 && g_strcmp0(json_string_value(major), "1") != 0)
        return refuse(file, "major-version", "\"1\"", major);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const json_t *list = json_object_get(manifest, lists[i].key);
        const json_t *misfit = list ? find_misfit(list, lists[i].fits) : NULL;

        if (misfit)
            return refuse(file, lists[i].key, lists[i].form, misfit);
    }
    if (json_array_size(json_object_get(manifest, "models")) == 0)
        return tenon_fail(file, TENON_MALFORMED_MODEL, MANIFEST_PATH " lists no \"models\"");
    return TENON_OK;
}

TenonStatus manifest_read(const TenonSource *file, json_t **out_manifest)
{
    const char *text = file->n_bytes > 0 ? (const char *)file->bytes : "";
    size_t start = strlen(BYTE_ORDER_MARK);
    json_error_t error;

    if (file->n_bytes > (size_t)MAX_MANIFEST_MIB << 20)
        return tenon_fail(file, TENON_LIMIT_EXCEEDED,
                          MANIFEST_PATH " has %zu bytes, and the limit is %d MiB", file->n_bytes,
                          MAX_MANIFEST_MIB);
    if (file->n_bytes < start || memcmp(text, BYTE_ORDER_MARK, start) != 0)
        start = 0;
    errno = 0;
    *out_manifest = json_loadb(text + start, file->n_bytes - start, JSON_REJECT_DUPLICATES, &error);
    if (*out_manifest)
        return check_form(file, *out_manifest);
    /* Jansson reports most failed allocations as errors of syntax. */
    if (errno == ENOMEM)
        return tenon_fail(file, TENON_OUT_OF_MEMORY, "there is no memory to read " MANIFEST_PATH);
    TENON_TRY(download_check(file));
    return tenon_fail(file, TENON_MALFORMED_MODEL,
                      MANIFEST_PATH " is not JSON in UTF-8: line %d, column %d: %s", error.line,
                      error.column, error.text);
}
