/* Reading <net>: its version, its graph and its metadata. */
#include "ir.h"

enum { OLDEST_VERSION = 10, NEWEST_VERSION = 11, NEWEST_OPSET = 17 };

static TenonStatus version_read(Ir *ir, const xmlNode *root)
{
    TENON_TRY(xml_int(ir->source, root, "version", &ir->version));
    if (ir->version < OLDEST_VERSION)
        return tenon_fail(ir->source, TENON_UNKNOWN_FORMAT,
                          "this is OpenVINO IR version %" PRId64 ", an older format than the %d "
                          "and %d that Tenon reads: convert the original model again",
                          ir->version, OLDEST_VERSION, NEWEST_VERSION);
    if (ir->version > NEWEST_VERSION)
        return tenon_fail(ir->source, TENON_UNKNOWN_FORMAT,
                          "this is OpenVINO IR version %" PRId64 ", and Tenon reads %d and %d",
                          ir->version, OLDEST_VERSION, NEWEST_VERSION);
    return TENON_OK;
}

/* Each value under @section becomes a property, with a key like "model_info/labels". */
static void properties_read(const xmlNode *section, const char *prefix, TenonGraph *graph)
{
    FOR_EACH_CHILD (item, section, NULL) {
        const char *value = xml_text(item, "value", NULL);
        g_autofree char *key =
            g_strdup_printf("%.1000s%s%s", prefix, xml_text(item, "name", (const char *)item->name),
                            value ? "" : "/");

        if (value)
            tenon_graph_set_property(graph, key, value);
        else
            properties_read(item, key, graph);
    }
}

static void metadata_read(const xmlNode *root, TenonGraph *graph)
{
    properties_read(xml_child(root, "meta_data"), "", graph);
    properties_read(xml_child(root, "rt_info"), "", graph);

    const char *version = tenon_graph_property(graph, "Runtime_version");

    tenon_graph_set_metadata(graph, "name", xml_text(root, "name", NULL));
    tenon_graph_set_metadata(graph, "producer", "OpenVINO");
    tenon_graph_set_metadata(graph, "producer_version",
                             version ? version : tenon_graph_property(graph, "MO_version"));
}

static TenonStatus load(TenonSource *source, TenonGraph *graph)
{
    g_autoptr(xmlDoc) document = NULL;
    g_auto(Net) net = {0};
    Ir ir = {source};

    TENON_TRY(xml_parse(source, &document));

    const xmlNode *root = xmlDocGetRootElement(document);

    TENON_TRY(version_read(&ir, root));
    TENON_TRY(net_read(&ir, root, &net));
    TENON_TRY(graph_add_layers(&ir, &net, graph));
    TENON_TRY(graph_add_results(&ir, &net, graph));
    TENON_TRY(variables_add(&ir, &net, graph));
    metadata_read(root, graph);
    if (ir.newest_opset > NEWEST_OPSET)
        tenon_graph_warn(graph, "the model has layers of opset%d, which run as those of opset%d",
                         ir.newest_opset, NEWEST_OPSET);
    return TENON_OK;
}

const TenonLoader ir_loader = {TENON_LOADER_INIT, .name = "OpenVINO IR", .suffix = ".xml",
                               .load = load};
