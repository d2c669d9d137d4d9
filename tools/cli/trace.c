/* A run's nodes on a time line, in Chrome's trace format. */
#include "trace.h"

#include <math.h>

#include "files.h"

/* A long loop could fill the memory, and viewers give up far sooner. */
#define MAX_EVENTS 1000000

/* Kept small, and turned into JSON afterwards, so that tracing leaves small gaps. */
typedef struct {
    const TenonNode *node;
    const char *output;
    double start_seconds, seconds, n_flops;
    size_t thread;
} Span;

typedef struct {
    GArray *spans;
    GStringChunk *texts;
} Trace;

static TenonStatus record(void *context, const TenonEvent *event)
{
    Trace *trace = context;
    const TenonCall *call = event->call;
    const TenonValue *output = tenon_output(call, 0);
    const char *type = output ? tenon_describe(call, output) : "";

    if (trace->spans->len < MAX_EVENTS)
        g_array_append_vals(trace->spans,
                            &(Span){call->node, g_string_chunk_insert_const(trace->texts, type),
                                    event->start_seconds, event->seconds, call->n_flops,
                                    event->thread},
                            1);
    return TENON_OK;
}

static json_t *describe_spans(const GArray *spans)
{
    json_t *events = json_array();
    double origin = INFINITY;

    for (guint i = 0; i < spans->len; i++)
        origin = MIN(origin, g_array_index(spans, Span, i).start_seconds);
    for (guint i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);

        json_array_append_new(
            events,
            json_pack("{so so ss sf sf si si s{so so sf}}", "name", json_text(span->node->opcode),
                      "cat", json_text(span->node->plugin), "ph", "X", "ts",
                      1e6 * (span->start_seconds - origin), "dur", 1e6 * span->seconds, "pid", 1,
                      "tid", (int)span->thread, "args", "node", json_text(span->node->name),
                      "output", json_text(span->output), "flops", span->n_flops));
    }
    return json_pack("{so}", "traceEvents", events);
}

TenonStatus trace_runs(const Cli *cli, TenonSession *session, int n_runs, const char *path)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    g_auto(Files) files = files_new(cli);
    Trace trace = {spans, texts};

    TENON_TRY(tenon_session_set_observer(session, record, &trace));

    TenonStatus status = cli_run(session, n_runs);
    g_autoptr(json_t) report = describe_spans(spans);

    TENON_TRY(tenon_session_set_observer(session, NULL, NULL));
    if (spans->len == MAX_EVENTS)
        fprintf(stderr, "tenon: warning: the trace ends after %d events\n", MAX_EVENTS);
    TENON_TRY(files_add_json(&files, path, report));
    TENON_TRY(files_write(&files));
    return status;
}
