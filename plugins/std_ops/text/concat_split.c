/* StringConcat and StringSplit: joining strings in pairs, and cutting them at delimiters. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for memmem() */

#include "common/broadcast.h"
#include "std_ops/text/text.h"

static TenonString operand_at(const TenonCall *call, const BroadcastRun *run, size_t input,
                              size_t k)
{
    return ((const TenonString *)call->inputs[input]->data)[run->at[input] + k * run->step[input]];
}

static char *string_append(char *end, TenonString string)
{
    return string.n_bytes == 0 ? end
                               : (char *)memcpy(end, string.bytes, string.n_bytes) + string.n_bytes;
}

static TenonStatus concat_visit(const void *context, const BroadcastRun *run)
{
    TenonCall *call = (TenonCall *)context;
    TenonString *y = (TenonString *)call->outputs[0]->data + run->output;
    size_t n_bytes = 0;

    for (size_t k = 0; k < run->n; k++) {
        y[k].n_bytes = operand_at(call, run, 0, k).n_bytes + operand_at(call, run, 1, k).n_bytes;
        if (__builtin_add_overflow(n_bytes, y[k].n_bytes, &n_bytes))
            return tenon_fail(call, TENON_OVERFLOW, "%zu joined strings are too long", run->n);
    }

    char *end = tenon_alloc(call, n_bytes, 1);

    if (!end)
        return TENON_OUT_OF_MEMORY;
    for (size_t k = 0; k < run->n; k++) {
        y[k].bytes = end;
        end = string_append(end, operand_at(call, run, 0, k));
        end = string_append(end, operand_at(call, run, 1, k));
    }
    return TENON_OK;
}

static TenonStatus concat_run(TenonCall *call)
{
    Broadcast walk;

    broadcast_plan(call->outputs[0], 2, call->inputs, &walk);
    return broadcast_walk_range(&walk, 0, walk.n_elements, concat_visit, call);
}

/* Cuts one string into @pieces, or just counts them while that is NULL. */
typedef struct {
    const char *delimiter; /* "" for any run of white space */
    size_t max_cuts;
    TenonString *pieces;
    size_t n_pieces;
} Splitter;

static void piece_add(Splitter *splitter, const char *bytes, size_t n_bytes)
{
    if (splitter->pieces)
        splitter->pieces[splitter->n_pieces] = (TenonString){bytes, n_bytes};
    splitter->n_pieces++;
}

static void split_at_delimiter(Splitter *splitter, TenonString rest)
{
    size_t n_delimiter_bytes = strlen(splitter->delimiter);

    while (splitter->n_pieces < splitter->max_cuts && rest.n_bytes > 0) {
        const char *found =
            memmem(rest.bytes, rest.n_bytes, splitter->delimiter, n_delimiter_bytes);

        if (!found)
            break;
        piece_add(splitter, rest.bytes, found - rest.bytes);
        rest.n_bytes -= found - rest.bytes + n_delimiter_bytes;
        rest.bytes = found + n_delimiter_bytes;
    }
    piece_add(splitter, rest.bytes, rest.n_bytes);
}

/* Unicode's White_Space, of which GLib leaves out the vertical tab and NEXT LINE. */
static bool is_space(gunichar character)
{
    return character == '\v' || character == 0x85 || g_unichar_isspace(character);
}

static void split_at_spaces(Splitter *splitter, TenonString string)
{
    size_t begin = 0, end = 0; /* of the piece so far, without the spaces after it */

    for (size_t position = 0, next = 0; position < string.n_bytes; position = next) {
        if (is_space(string_next(string, &next)))
            continue;
        if (end == 0) {
            begin = position;
        } else if (position > end && splitter->n_pieces < splitter->max_cuts) {
            piece_add(splitter, string.bytes + begin, end - begin);
            begin = position;
        }
        end = next;
    }
    if (end > 0)
        piece_add(splitter, string.bytes + begin, end - begin);
}

static size_t split(Splitter splitter, TenonString string, TenonString *out_pieces)
{
    splitter.pieces = out_pieces;
    if (splitter.delimiter[0] == '\0')
        split_at_spaces(&splitter, string);
    else
        split_at_delimiter(&splitter, string);
    return splitter.n_pieces;
}

static TenonStatus split_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK + 1];

    pieces_dims(x, TENON_UNKNOWN, dims);
    TENON_TRY(tenon_set_shape(call, 0, x->rank + 1, dims));
    return tenon_set_shape(call, 1, x->rank, x->dims);
}

static TenonStatus split_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *counts = tenon_output(call, 1);
    const TenonString *strings = x->data;
    const TenonAttr *delimiter = tenon_attr(call, "delimiter");
    int64_t max_cuts = tenon_attr(call, "maxsplit")->i, dims[TENON_MAX_RANK + 1];
    Splitter splitter = {delimiter->s ? delimiter->s : "",
                         max_cuts < 0 ? SIZE_MAX : (size_t)max_cuts};
    size_t width = 0;

    for (size_t i = 0; i < x->n_elements; i++) {
        size_t n_pieces = split(splitter, strings[i], NULL);

        width = MAX(width, n_pieces);
        if (counts)
            ((int64_t *)counts->data)[i] = (int64_t)n_pieces;
    }
    if (!tenon_output(call, 0))
        return TENON_OK;
    pieces_dims(x, (int64_t)width, dims);
    TENON_TRY(tenon_alloc_output(call, 0, x->rank + 1, dims));

    TenonString *row = call->outputs[0]->data;

    for (size_t i = 0; i < x->n_elements; i++, row += width)
        for (size_t j = split(splitter, strings[i], row); j < width; j++)
            row[j] = (TenonString){0};
    return TENON_OK;
}

static const TenonOp concat_op = {
    TENON_OP_INIT,
    .name = "StringConcat",
    .since = 20,
    .signature = "X: string, Y: string -> Z: string",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = broadcast_infer,
    .run = concat_run,
};

static const TenonOp split_op = {
    TENON_OP_INIT,
    .name = "StringSplit",
    .since = 20,
    .signature = "X: string -> Y?: string, Z?: int64",
    .attributes = "delimiter?: string, maxsplit: int = -1",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = split_infer,
    .run = split_run,
};

const TenonOp *const concat_split_ops[] = {&concat_op, &split_op, NULL};
