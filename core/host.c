/* The table of all that plugins can call. */
#include "runtime.h"
#include "session.h"
#include "sink.h"

G_GNUC_PRINTF(2, 0)
static void graph_warn(const TenonGraph *graph, const char *format, va_list arguments)
{
    const TenonRuntime *runtime = GRAPH(graph)->store->runtime;
    g_autofree char *message = printable_valist(format, arguments);

    if (runtime->warning_handler)
        runtime->warning_handler(runtime->warning_context, message);
}

static const void *graph_extension(const TenonGraph *graph, const char *name)
{
    return tenon_runtime_extension(GRAPH(graph)->store->runtime, name);
}

static const char *graph_find_opcode(const TenonGraph *graph, const char *domain, const char *name)
{
    return registry_find_opcode(GRAPH(graph)->store->runtime->registry, domain, name);
}

const TenonHost host_table = {
    .struct_size = sizeof(TenonHost),
    .set_message = error_set_valist,
    .describe = graph_describe,
    .value_new = value_new,
    .value_free = value_free,
    .count_memory = allowance_spend,

    .plugin_begin = plugin_begin,
    .plugin_add_op = plugin_add_op,
    .plugin_add_rule = plugin_add_rule,
    .plugin_add_loader = plugin_add_loader,
    .plugin_add_extension = plugin_add_extension,
    .plugin_add_transform = plugin_add_transform,

    .source_open = source_open,
    .source_load = source_load,
    .source_mount = source_mount,
    .sink_write = sink_write,
    .sink_open = sink_open,
    .sink_option = sink_option,

    .graph_add_operand = graph_add_operand,
    .graph_add_input = graph_add_input,
    .graph_add_constant = graph_add_constant,
    .graph_add_output = graph_add_output,
    .graph_add_node = graph_add_node,
    .graph_copy_node = graph_copy_node,
    .graph_inline = graph_inline,
    .graph_add_function = graph_add_function,
    .graph_replace = graph_replace,
    .graph_symbol = graph_symbol,
    .graph_symbol_name = graph_symbol_name,
    .graph_warn = graph_warn,
    .graph_extension = graph_extension,
    .graph_add_state = graph_add_state,
    .graph_find_operand = graph_find_operand,
    .graph_set_inputs = graph_set_inputs,
    .graph_set_outputs = graph_set_outputs,
    .graph_set_entry = graph_set_entry,
    .graph_transform = graph_transform,
    .graph_find_opcode = graph_find_opcode,
    .graph_import = graph_import,

    .node_attr = node_attr,
    .node_set_attr = node_set_attr,
    .node_set_input = node_set_input,
    .node_add_subgraph = node_add_subgraph,
    .node_is = node_is,
    .node_remove = node_take_out,
    .node_set_name = node_set_name,
    .node_parse_attr = node_parse_attr,
    .operand_value = operand_value,
    .operand_set_name = operand_set_name,
    .operand_set_type = operand_set_type,
    .operand_next_state = operand_next_state,
    .operand_set_quantization = operand_set_quantization,

    .set_type = call_set_type,
    .set_shape = call_set_shape,
    .alloc_output = call_alloc_output,
    .set_output = call_set_output,
    .set_appended = call_set_appended,
    .alloc = call_alloc,
    .alloc_per_session = call_alloc_per_session,
    .reserve_scratch = call_reserve_scratch,
    .pack = call_pack,
    .parallel_for = call_parallel_for,
    .check_cancelled = call_check_cancelled,
    .subgraph_infer = call_subgraph_infer,
    .subgraph_run = call_subgraph_run,
    .subgraph_span = call_subgraph_span,
    .declare_part = call_declare_part,
};
