/* A loader that loads nothing: it names the files that people mistake for models. */
#include <glib.h>

#include "common/lookalikes.h"

/* An IR's weights have no mark but their name. */
static TenonStatus refuse_ir_weights(TenonSource *source)
{
    if (!source->name || !g_str_has_suffix(source->name, ".bin"))
        return TENON_DECLINED;

    g_autofree char *name =
        g_strdup_printf("%.*s.xml", (int)(strlen(source->name) - strlen(".bin")), source->name);
    TenonSource *model;

    if (tenon_source_open(source, name, &model) != TENON_OK)
        return TENON_DECLINED;
    return tenon_fail(source, TENON_UNKNOWN_FORMAT,
                      "these are only the weights of an OpenVINO IR: give '%s' as the model", name);
}

static TenonStatus load(TenonSource *source, G_GNUC_UNUSED TenonGraph *graph)
{
    TenonStatus status = lookalike_refuse(source);

    return status == TENON_DECLINED ? refuse_ir_weights(source) : status;
}

static const TenonLoader loader = {TENON_LOADER_INIT, .name = "look-alikes", .suffix = "?",
                                   .load = load};

TENON_PLUGIN_ENTRY(plugin)
{
    TENON_TRY(tenon_plugin_begin(plugin, "lookalikes"));
    return tenon_plugin_add_loader(plugin, &loader);
}
