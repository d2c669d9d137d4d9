/* Recognising and reading ModelProto. */
#include "common/lookalikes.h"
#include "graph.h"
#include "loader.h"

enum { MODEL_IR_VERSION = 1, MODEL_VERSION = 5 };

/* Opset imports came with this version of the format. */
#define FIRST_IR_WITH_OVERRIDABLES 4 /* before it, every initializer had to be an input */
#define FIRST_IR_WITH_OPSETS 3

static bool fits_a_model(const Field *field)
{
    bool is_number = field->number == MODEL_IR_VERSION || field->number == MODEL_VERSION;

    return field->number > 0 && (field->number > MODEL_OPSETS ||
                                 field->wire_type == (is_number ? WIRE_VARINT : WIRE_BYTES));
}

/* ONNX has no magic number. A model is what has an IR version among fields of the right kinds. */
static TenonStatus recognise(TenonSource *source, Span rest)
{
    bool has_version = false, has_graph = false;
    FieldResult result;
    Field field;

    while ((result = wire_take_field(&rest, &field)) == FIELD_READ && fits_a_model(&field)) {
        has_version |= field.number == MODEL_IR_VERSION;
        has_graph |= field.number == MODEL_GRAPH;
    }

    bool is_cut = result == FIELD_CUT_SHORT && (field.number == 0 || fits_a_model(&field));

    if (!has_version || !(has_graph || is_cut || result == FIELD_END))
        return TENON_DECLINED;
    if (!has_graph && lookalike_find(source->bytes, source->n_bytes))
        return TENON_DECLINED;
    if (is_cut && field.payload.n_bytes > rest.n_bytes)
        return tenon_fail(source, TENON_TRUNCATED_MODEL,
                          "the ONNX model is cut short: it has %zu bytes, and needs at least %zu "
                          "more",
                          source->n_bytes, field.payload.n_bytes - rest.n_bytes);
    if (is_cut || !has_graph)
        return tenon_fail(source, TENON_TRUNCATED_MODEL,
                          "the ONNX model is cut short after %zu bytes", source->n_bytes);
    if (result != FIELD_END)
        return tenon_fail(source, TENON_MALFORMED_MODEL, "the ONNX model is damaged near byte %zu",
                          source->n_bytes - rest.n_bytes);
    return TENON_OK;
}

static void read_metadata(const Onnx__ModelProto *proto, TenonGraph *graph)
{
    char version[24];

    g_snprintf(version, sizeof version, "%" PRId64, proto->model_version);
    metadata_read(graph, "description", proto->doc_string);
    metadata_read(graph, "version", proto->model_version ? version : NULL);
    metadata_read(graph, "domain", proto->domain);
    metadata_read(graph, "producer", proto->producer_name);
    metadata_read(graph, "producer_version", proto->producer_version);
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *property = proto->metadata_props[i];

        tenon_graph_set_property(graph, property->key ? property->key : "",
                                 property->value ? property->value : "");
    }
}

static TenonStatus load(TenonSource *source, TenonGraph *graph)
{
    Span message = {source->bytes, source->n_bytes};

    TENON_TRY(recognise(source, message));

    AUTO_MESSAGE Onnx__ModelProto *proto = NULL;
    g_autoptr(GHashTable) opsets = g_hash_table_new(g_str_hash, g_str_equal);
    Scope model = {.source = source, .opsets = opsets};

    TENON_TRY(wire_unpack(source, &onnx__model_proto__descriptor, message,
                          LIFT(MODEL_GRAPH) | LIFT(MODEL_FUNCTION), &proto));
    if (proto->ir_version < FIRST_IR_WITH_OPSETS)
        g_hash_table_insert(opsets, "", GINT_TO_POINTER(1));
    else if (proto->n_opset_import == 0)
        return tenon_fail(source, TENON_TRUNCATED_MODEL,
                          "the ONNX model imports no opset, so it may be cut short");
    TENON_TRY(opsets_read(graph, proto->n_opset_import, proto->opset_import, opsets));

    TENON_TRY(graph_read(&model, wire_find(message, MODEL_GRAPH), graph));
    read_metadata(proto, graph);
    if (proto->ir_version < FIRST_IR_WITH_OVERRIDABLES)
        tenon_graph_set_metadata(graph, "overridable", NULL);
    for (Span function; wire_next(&message, MODEL_FUNCTION, &function);)
        TENON_TRY(function_read(&model, function, graph));
    return TENON_OK;
}

const TenonLoader onnx_loader = {
    TENON_LOADER_INIT, .name = "ONNX",    .suffix = ".onnx",
    .load = load,      .save = onnx_save, .save_options = "external_data|opset",
};
