/* Einsum's equation: reading it, and holding it against the inputs' shapes. */
#include "std_ops/linalg/equation.h"

#include "common/shape.h"
#include "common/util.h"

/* The character of each label. */
static const char letters[] = ".ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

LabelSet labels_set(const Labels *labels)
{
    LabelSet set = 0;

    for (int i = 0; i < labels->n; i++)
        set |= LABEL_BIT(labels->at[i]);
    return set;
}

int labels_find(const Labels *labels, int label)
{
    const uint8_t *found = memchr(labels->at, label, labels->n);

    return found ? (int)(found - labels->at) : -1;
}

int labels_axis(const Labels *labels, int position, int rank)
{
    int ellipsis = labels_find(labels, ELLIPSIS);

    return ellipsis < 0 || position <= ellipsis ? position : MAX(rank, 0) - (labels->n - position);
}

static TenonStatus refuse(const TenonCall *call, const char *problem, const char *where)
{
    return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "equation \"%s\" has %s at \"%s\"",
                      tenon_attr(call, "equation")->s, problem, where);
}

/* Reads labels from @*text on, and leaves it at whatever follows them. */
static TenonStatus term_read(const TenonCall *call, const char **text, Labels *out_labels)
{
    for (const char *letter;; ++*text) {
        *text += strspn(*text, " ");
        if (!**text || !(letter = strchr(letters, **text)))
            return TENON_OK;
        if (out_labels->n > TENON_MAX_RANK)
            return refuse(call, "more labels than a tensor has axes", *text);
        if (*letter == '.') {
            if (strncmp(*text, "...", 3) != 0 || labels_find(out_labels, ELLIPSIS) >= 0)
                return refuse(call, "a broken or second ellipsis", *text);
            *text += 2;
        }
        out_labels->at[out_labels->n++] = (uint8_t)(letter - letters);
    }
}

static TenonStatus term_check_rank(const TenonCall *call, size_t input, const Labels *labels)
{
    const TenonTensor *x = tenon_input(call, input);
    bool has_ellipsis = labels_find(labels, ELLIPSIS) >= 0;

    if (x->rank >= 0 && (has_ellipsis ? x->rank < labels->n - 1 : x->rank != labels->n))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "equation \"%s\" has %d letters for input %zu, which is %s",
                          tenon_attr(call, "equation")->s, labels->n - has_ellipsis, input,
                          tenon_describe(call, x));
    return TENON_OK;
}

/* @text is what follows the inputs' terms. */
static TenonStatus output_read(const TenonCall *call, const char *text, Equation *equation)
{
    Labels *output = &equation->output;
    LabelSet used = 0, repeated = 0;

    for (size_t i = 0; i < call->n_inputs; i++) {
        for (int k = 0; k < equation->inputs[i].n; k++) {
            repeated |= used & LABEL_BIT(equation->inputs[i].at[k]);
            used |= LABEL_BIT(equation->inputs[i].at[k]);
        }
    }
    if (!*text) {
        for (int label = 0; label < N_LABELS; label++)
            if (used & LABEL_BIT(label) & (label == ELLIPSIS ? used : ~repeated))
                output->at[output->n++] = label;
        return TENON_OK;
    }
    if (strncmp(text, "->", 2) != 0)
        return refuse(call, *text == ',' ? "more terms than inputs" : "a stray character", text);

    const char *start = text += 2;

    TENON_TRY(term_read(call, &text, output));
    if (*text)
        return refuse(call, "a stray character", text);
    if (__builtin_popcountll(labels_set(output)) != output->n)
        return refuse(call, "an output letter twice", start);
    if (labels_set(output) & ~used & ~LABEL_BIT(ELLIPSIS))
        return refuse(call, "an output letter that no input has", start);
    return TENON_OK;
}

TenonStatus equation_read(TenonCall *call, const Equation **out_equation)
{
    const char *text = tenon_attr(call, "equation")->s;
    Equation *equation = tenon_alloc(call, 1 + call->n_inputs, sizeof(Labels));

    if (!equation)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < call->n_inputs; i++) {
        if (i > 0 && *text != ',')
            return refuse(call, "no term for the next input", text);
        text += i > 0;
        TENON_TRY(term_read(call, &text, &equation->inputs[i]));
    }
    TENON_TRY(output_read(call, text, equation));
    for (size_t i = 0; i < call->n_inputs; i++)
        TENON_TRY(term_check_rank(call, i, &equation->inputs[i]));
    *out_equation = equation;
    return TENON_OK;
}

/* The axes of one label, broadcast over the inputs. */
typedef struct {
    int rank;
    int64_t dims[TENON_MAX_RANK];
} Extent;

static TenonStatus extents_widen(const TenonCall *call, size_t input, const Labels *labels,
                                 Extent *extents)
{
    const TenonTensor *x = tenon_input(call, input);

    for (int i = 0; i < labels->n; i++) {
        int label = labels->at[i], first = labels_find(labels, label);
        int axis = labels_axis(labels, i, x->rank), end = labels_axis(labels, i + 1, x->rank);
        Extent before = extents[label];

        /* A diagonal does not broadcast. */
        if ((first < i &&
             !dims_agree(x->dims[axis], x->dims[labels_axis(labels, first, x->rank)])) ||
            !dims_broadcast(&extents[label].rank, extents[label].dims, end - axis, x->dims + axis))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "in equation \"%s\", '%c' is %s in input %zu, but %s before",
                              tenon_attr(call, "equation")->s, letters[label],
                              dims_describe(call, end - axis, x->dims + axis), input,
                              dims_describe(call, before.rank, before.dims));
    }
    return TENON_OK;
}

TenonStatus equation_infer(TenonCall *call)
{
    const Equation *equation;
    Extent extents[N_LABELS] = {0};
    int64_t dims[N_LABELS + TENON_MAX_RANK];
    int rank = 0;

    TENON_TRY(equation_read(call, &equation));
    for (size_t i = 0; i < call->n_inputs; i++)
        TENON_TRY(extents_widen(call, i, &equation->inputs[i], extents));
    for (int i = 0; i < equation->output.n; i++) {
        const Extent *extent = &extents[equation->output.at[i]];

        for (int k = 0; k < extent->rank; k++)
            dims[rank++] = extent->dims[k];
    }
    return tenon_set_shape(call, 0, rank, dims);
}
