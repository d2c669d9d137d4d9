/* Guessing nodes from an operator's descriptor. It says nothing of shapes, so the guesses try the
 * relations that operators commonly ask for, and the operator refuses those that do not fit. */
#include "conform/sample.h"

enum { LARGE_ELEMENTS = 40000 };

static guint32 run_seed;

void generate_init(const Cli *cli, guint32 seed)
{
    sample_cli = cli;
    run_seed = seed;
}

static int below(GRand *rand, int n)
{
    return g_rand_int_range(rand, 0, n);
}

#define ONE_OF(rand, ...)                                                                          \
    ((int64_t[]){__VA_ARGS__}[below(rand, G_N_ELEMENTS(((int64_t[]){__VA_ARGS__})))])

/* Floats lie within 4 of zero, and integers are good as indices. Narrow floats are made from their
 * bits, so that no plugin has a part in it. */
static void fill_element(TenonValue *tensor, size_t index, bool is_signed, GRand *rand)
{
    float number = (float)g_rand_double_range(rand, 0.125, 4);
    bool is_negative = is_signed && g_rand_boolean(rand);
    size_t size = tenon_dtype_size(tensor->dtype);
    char *element = (char *)tensor->data + index * size;

    if (tensor->dtype == TENON_F32 || tensor->dtype == TENON_C64)
        *(float *)element = is_negative ? -number : number;
    else if (tensor->dtype == TENON_F64 || tensor->dtype == TENON_C128)
        *(double *)element = is_negative ? -number : number;
    else if (tensor->dtype == TENON_F16)
        *(uint16_t *)element = (uint16_t)(is_negative << 15 | (0x3000 + below(rand, 0x1400)));
    else if (tensor->dtype == TENON_BF16)
        *(uint16_t *)element = (uint16_t)(is_negative << 15 | (0x3e00 + below(rand, 0x280)));
    else if (tenon_dtype_in(tensor->dtype, TENON_INTEGERS))
        *element = (char)(below(rand, 2) + !is_signed);
    else if (tensor->dtype == TENON_BOOL)
        *element = (char)below(rand, 2);
    else
        *element = (char)(0x30 + below(rand, 0x18));
}

TenonValue *generate_tensor(TenonDType dtype, int rank, const int64_t *dims, GRand *rand)
{
    static const TenonString words[] = {{"", 0}, {"a", 1}, {"Tenon and mortise", 17}, {"été", 5}};
    TenonValue like = {TENON_VALUE_INIT, .dtype = dtype, .rank = rank, .dims = dims}, *tensor;
    bool is_signed = g_rand_boolean(rand);

    if (tenon_value_new(sample_cli->runtime, &like, &tensor) != TENON_OK)
        return NULL;
    if (dtype != TENON_STRING) {
        /* Below 8 bits, an element's size is 0, and whole bytes are filled at the end. */
        for (size_t i = 0; tenon_dtype_size(dtype) > 0 && i < tensor->n_elements; i++)
            fill_element(tensor, i, is_signed, rand);
        for (size_t i = 0; tenon_dtype_size(dtype) == 0 && i < tenon_tensor_n_bytes(tensor); i++)
            ((char *)tensor->data)[i] = (char)(g_rand_int(rand) & 0x11);
        return tensor;
    }

    g_autoptr(TenonValue) blank = tensor;

    for (size_t i = 0; i < blank->n_elements; i++)
        ((TenonString *)blank->data)[i] = words[below(rand, G_N_ELEMENTS(words))];
    like.data = blank->data;
    return tenon_value_new(sample_cli->runtime, &like, &tensor) == TENON_OK ? tensor : NULL;
}

/* The types of the leading port in the order that they are tried; NO_DTYPE past the last. */
static TenonDType leading_dtype(const Probe *probe, size_t index)
{
    const GPtrArray *ports = probe->inputs->len ? probe->inputs : probe->outputs;
    uint64_t set = ports->len ? ((const TenonPort *)ports->pdata[0])->dtypes : 0;

    if (!set || !probe->inputs->len)
        return index == 0 ? TENON_F32 : TENON_NO_DTYPE;
    for (TenonDType dtype = TENON_F32; tenon_dtype_info(dtype).n_bits; dtype++)
        if (tenon_dtype_in(dtype, set) && index-- == 0)
            return dtype;
    return TENON_NO_DTYPE;
}

size_t generate_n_dtypes(const Probe *probe)
{
    size_t n = 0;

    while (leading_dtype(probe, n))
        n++;
    return n;
}

typedef struct {
    GRand *rand;
    TenonDType lead, variables['Z' - 'A' + 1];
    int rank;
    int64_t dims[TENON_MAX_RANK];
    bool are_alike; /* all inputs have the leading one's shape */
} Guess;

static TenonDType guess_dtype(Guess *guess, const TenonPort *port, bool is_leading)
{
    TenonDType own = TENON_NO_DTYPE;
    TenonDType *dtype = port->variable ? &guess->variables[port->variable - 'A'] : &own;
    const TenonDType likely[] = {guess->lead, TENON_I64, TENON_F32};

    if (!port->dtypes)
        return TENON_F32;
    for (size_t i = 0; i < G_N_ELEMENTS(likely) && !*dtype; i++)
        if (tenon_dtype_in(likely[i], port->dtypes) && (is_leading || below(guess->rand, 4)))
            *dtype = likely[i];
    while (!*dtype) {
        TenonDType any = (TenonDType)below(guess->rand, 64);

        *dtype = tenon_dtype_in(any, port->dtypes) ? any : TENON_NO_DTYPE;
    }
    return *dtype;
}

static void guess_leading_shape(Guess *guess, bool is_large)
{
    int64_t side = ONE_OF(guess->rand, 2, 3, 4), n_elements = 1;
    bool is_cube = below(guess->rand, 3) == 0;

    guess->rank = (int)ONE_OF(guess->rand, 0, 1, 2, 2, 3, 3, 4, 4, 5);
    for (int axis = 0; axis < guess->rank; axis++) {
        guess->dims[axis] = is_cube ? side : ONE_OF(guess->rand, 1, 2, 3, 4, 5, 7);
        n_elements *= guess->dims[axis];
    }
    if (is_large && guess->rank > 0)
        guess->dims[guess->rank > 1 ? 0 : guess->rank - 1] *= LARGE_ELEMENTS / n_elements | 1;
}

/* A shape for another input, in one of the ways that it may relate to the leading one's. */
static int guess_shape(Guess *guess, int64_t *dims)
{
    GRand *rand = guess->rand;
    int rank = guess->rank, form = guess->are_alike || rank == 0 ? 0 : below(rand, 8);

    memcpy(dims, guess->dims, sizeof guess->dims);
    switch (form) {
    case 0:
        return rank;
    case 1:
        return 0;
    case 2:
        dims[0] = ONE_OF(rand, 1, 1, 2, rank, 2 * rank);
        return 1;
    case 3:
    case 4: /* one for each channel */
        dims[0] = dims[rank > 1 && below(rand, 2) ? 1 : rank - 1];
        return 1;
    case 5: /* the other factor of a product */
        dims[0] = dims[rank - 1];
        dims[1] = ONE_OF(rand, 1, 3, 5);
        return 2;
    case 6: /* filters */
        for (int axis = 0; axis < rank; axis++)
            dims[axis] = axis == 1 ? dims[1] : ONE_OF(rand, 1, 2);
        return rank;
    default: /* along the same leading axes */
        dims[rank - 1] = ONE_OF(rand, 1, 2, 4);
        return rank;
    }
}

static TenonValue *guess_input(Guess *guess, const TenonPort *port, bool is_leading)
{
    int64_t dims[TENON_MAX_RANK];
    int rank = is_leading ? guess->rank : guess_shape(guess, dims);
    TenonDType dtype = guess_dtype(guess, port, is_leading);
    g_autoptr(TenonValue) tensor =
        generate_tensor(dtype, rank, is_leading ? guess->dims : dims, guess->rand);

    if (!tensor || port->dtypes)
        return g_steal_pointer(&tensor);

    TenonKind kind = port->containers >> TENON_SEQUENCE & 1 ? TENON_SEQUENCE : TENON_OPTIONAL;
    const TenonValue *items[] = {tensor, tensor};
    TenonValue like = {TENON_VALUE_INIT,
                       .kind = kind,
                       .rank = TENON_UNKNOWN,
                       .item_type = tensor,
                       .n_items = kind == TENON_SEQUENCE ? 2 : 1,
                       .items = items};
    TenonValue *container;

    return tenon_value_new(sample_cli->runtime, &like, &container) == TENON_OK ? container : NULL;
}

static void guess_attr(Guess *guess, const TenonAttrSpec *spec, TenonNode *node)
{
    static const TenonString strings[] = {{"a", 1}, {"b", 1}, {"", 0}, {"été", 5}};
    GRand *rand = guess->rand;
    g_auto(GStrv) choices = g_strsplit(spec->choices ? spec->choices : "a", "|", -1);
    g_autoptr(TenonValue) tensor = generate_tensor(guess->lead, 1, (int64_t[]){1}, rand);
    int64_t each = ONE_OF(rand, 1, 1, 2), ints[] = {each, each, each, each};
    TenonAttr attr = tenon_attr_of_kind(spec->kind);

    switch (spec->kind) {
    case TENON_ATTR_INT:
        attr.i = ONE_OF(rand, 0, 1, 1, 2, 3, -1);
        break;
    case TENON_ATTR_FLOAT:
        attr.f = (float)ONE_OF(rand, 1, 2, 4, 6) / 4;
        break;
    case TENON_ATTR_STRING:
        attr.s = choices[below(rand, (int)g_strv_length(choices))];
        break;
    case TENON_ATTR_TENSOR:
    case TENON_ATTR_TYPE:
        attr.value = tensor;
        break;
    default:
        attr.n_values =
            (size_t)ONE_OF(rand, 1, 2, CLAMP(guess->rank - 2, 1, 4), CLAMP(guess->rank, 1, 4));
        attr.ints = spec->kind == TENON_ATTR_INTS ? ints : NULL;
        attr.floats = spec->kind == TENON_ATTR_FLOATS ? (const float[]){1, 1, 2, 2} : NULL;
        attr.strings = spec->kind == TENON_ATTR_STRINGS ? strings : NULL;
        tenon_node_set_attr(node, spec->name, &attr);
        return;
    }
    tenon_node_set_attr(node, spec->name, &attr);
}

/* How many of a port a node gets. */
static size_t guess_count(const TenonPort *port, bool is_bare, GRand *rand)
{
    if ((port->flags & TENON_PORT_OPTIONAL) && (is_bare || g_rand_boolean(rand)))
        return 0;
    return port->flags & TENON_PORT_REPEATED ? (size_t)ONE_OF(rand, 1, 2, 3) : 1;
}

static Sample *guess_outputs(const Probe *probe, bool is_bare, GRand *rand)
{
    bool has_output[MAX_SAMPLE_PORTS] = {0};
    size_t n_outputs = 0;

    for (guint i = 0; i < probe->outputs->len; i++) {
        size_t n = guess_count(probe->outputs->pdata[i], is_bare, rand);

        for (size_t j = 0; j < MAX(n, i == 0); j++)
            has_output[(n_outputs = i + j + 1) - 1] = true;
    }
    return sample_new(probe, probe->op.until ? probe->op.until : TENON_NEWEST_OPSET, n_outputs,
                      has_output);
}

Sample *generate_sample(const Probe *probe, size_t dtype_index, guint32 attempt)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed_array((guint32[]){run_seed, attempt}, 2);
    Guess guess = {rand, leading_dtype(probe, dtype_index), .are_alike = below(rand, 4) == 0};
    bool is_bare = g_rand_boolean(rand);

    if (MAX(probe->inputs->len, probe->outputs->len) + 2 > MAX_SAMPLE_PORTS)
        return NULL;
    guess_leading_shape(&guess, attempt % GENERATE_LARGE_EVERY == GENERATE_LARGE_EVERY - 1);

    g_autoptr(Sample) sample = guess_outputs(probe, is_bare, rand);

    for (guint i = 0; i < probe->attrs->len; i++) {
        const TenonAttrSpec *spec = probe->attrs->pdata[i];

        if (spec->kind == TENON_ATTR_GRAPH && spec->is_required)
            return NULL;
        if (spec->is_required ||
            (spec->kind != TENON_ATTR_GRAPH && !is_bare && below(rand, 3) == 0))
            guess_attr(&guess, spec, (TenonNode *)sample->node);
    }
    for (guint i = 0; i < probe->inputs->len; i++) {
        const TenonPort *port = probe->inputs->pdata[i];
        bool is_often_constant = port->flags & (TENON_PORT_VALUE | TENON_PORT_PACKED);

        for (size_t at = i, end = i + guess_count(port, is_bare, rand); at < end; at++) {
            sample->n_inputs = at + 1;
            if (!(sample->inputs[at] = guess_input(&guess, port, at == 0)))
                return NULL;
            sample->is_constant[at] =
                at > 0 && port->dtypes && below(rand, 4) < 1 + 2 * is_often_constant;
        }
    }
    return g_steal_pointer(&sample);
}
