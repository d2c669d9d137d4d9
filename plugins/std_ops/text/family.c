/* What this folder adds to the plugin. */
#include "std_ops/families.h"
#include "std_ops/text/text.h"

TenonStatus text_register(TenonPlugin *plugin)
{
    TENON_TRY(tenon_plugin_add_ops(plugin, concat_split_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, normalizer_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, regex_ops));
    TENON_TRY(tenon_plugin_add_ops(plugin, tokenizer_ops));
    return tenon_plugin_add_ops(plugin, tfidf_ops);
}
