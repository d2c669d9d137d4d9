/* Writing ModelProto, and the file of external data beside it. */
#include "loader.h"
#include "write.h"

/* The first IR version whose initializers need not be inputs too. */
#define LOWEST_IR_VERSION 4

/* No protobuf reader takes a longer message. */
#define MAX_MODEL_BYTES ((size_t)INT32_MAX)

static void writer_clear(Writer *writer)
{
    g_hash_table_unref(writer->functions);
    g_array_unref(writer->data);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Writer, writer_clear)

static TenonStatus set_metadata(const TenonGraph *graph, Onnx__ModelProto *proto)
{
    const char *version = tenon_graph_metadata(graph, "version");
    const char *producer = tenon_graph_metadata(graph, "producer");

    proto->producer_name = (char *)(producer ? producer : "Tenon");
    proto->producer_version = (char *)tenon_graph_metadata(graph, "producer_version");
    proto->domain = (char *)tenon_graph_metadata(graph, "domain");
    proto->doc_string = (char *)tenon_graph_metadata(graph, "description");
    proto->has_model_version = version != NULL;
    if (version &&
        !g_ascii_string_to_signed(version, 10, INT64_MIN, INT64_MAX, &proto->model_version, NULL))
        return tenon_fail(graph, TENON_INVALID_GRAPH,
                          "the model's version is '%s', but ONNX holds only an integer", version);
    return TENON_OK;
}

static void write_properties(const TenonGraph *graph, Rope *model)
{
    for (size_t i = 0; i < graph->n_properties; i++) {
        Onnx__StringStringEntryProto proto = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
        g_autoptr(Rope) rope = rope_new();

        proto.key = (char *)graph->properties[i].key;
        proto.value = (char *)graph->properties[i].value;
        rope_add_fields(rope, &proto.base);
        rope_add_message(model, MODEL_PROPERTY, rope);
    }
}

static TenonStatus encode(Writer *writer, Rope *rope)
{
    Onnx__ModelProto proto = ONNX__MODEL_PROTO__INIT;
    g_autoptr(Opsets) opsets = opsets_new();

    writer_survey_functions(writer);
    opsets_add_domain(opsets, "");
    TENON_TRY(write_graph(writer, rope, opsets));
    for (size_t i = 0; i < writer->model->n_functions; i++)
        TENON_TRY(write_function(writer, rope, writer->model->functions[i], opsets));
    opsets_write(opsets, opsets, writer, rope, MODEL_OPSETS);
    proto.has_ir_version = true;
    proto.ir_version = writer->ir_version;
    TENON_TRY(set_metadata(writer->model, &proto));
    write_properties(writer->model, rope);
    /* It goes first, where a reader that sniffs the format, or meets a cut file, looks for it. */
    rope_prepend_fields(rope, &proto.base);
    return TENON_OK;
}

static TenonStatus write_data(const Writer *writer)
{
    static const char padding[DATA_ALIGNMENT];
    TenonSink *file;
    size_t n_written = 0;

    TENON_TRY(tenon_sink_open(writer->sink, writer->data_name, &file));
    for (guint i = 0; i < writer->data->len; i++) {
        Span data = g_array_index(writer->data, Span, i);
        size_t n_padding = -n_written % DATA_ALIGNMENT;

        TENON_TRY(tenon_sink_write(file, padding, n_padding));
        TENON_TRY(tenon_sink_write(file, data.bytes, data.n_bytes));
        n_written += n_padding + data.n_bytes;
    }
    return TENON_OK;
}

static TenonStatus write_piece(void *sink, Span piece)
{
    return tenon_sink_write(sink, piece.bytes, piece.n_bytes);
}

/* Fails with LIMIT_EXCEEDED before it writes anything. */
static TenonStatus write_model(const TenonGraph *graph, TenonSink *sink, const char *data_name)
{
    g_auto(Writer) writer = {
        graph,
        sink,
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref),
        LOWEST_IR_VERSION,
        data_name,
        g_array_new(FALSE, FALSE, sizeof(Span)),
    };
    g_autoptr(Rope) rope = rope_new();

    TENON_TRY(encode(&writer, rope));
    TENON_TRY(rope_check(sink, rope));
    if (rope_n_bytes(rope) > MAX_MODEL_BYTES)
        return tenon_fail(sink, TENON_LIMIT_EXCEEDED,
                          "the model has %zu bytes %s external data, but an ONNX file holds 2 GB",
                          rope_n_bytes(rope), data_name ? "besides its" : "without");
    if (writer.data->len > 0)
        TENON_TRY(write_data(&writer));
    return rope_unroll(rope, write_piece, sink);
}

TenonStatus onnx_save(const TenonGraph *graph, TenonSink *sink)
{
    g_autofree char *data_name = g_strconcat(sink->name, ".data", NULL);
    const char *mode = "auto";

    for (size_t i = 0; tenon_sink_option(sink, "external_data", i); i++)
        mode = tenon_sink_option(sink, "external_data", i);
    if (!g_strv_contains((const char *[]){"auto", "on", "off", NULL}, mode))
        return tenon_fail(sink, TENON_INVALID_ARGUMENT,
                          "option external_data is '%s', but must be auto|on|off", mode);
    TENON_TRY(opsets_check_options(sink));

    TenonStatus status = write_model(graph, sink, strcmp(mode, "on") == 0 ? data_name : NULL);

    if (status == TENON_LIMIT_EXCEEDED && strcmp(mode, "auto") == 0)
        return write_model(graph, sink, data_name);
    return status;
}
