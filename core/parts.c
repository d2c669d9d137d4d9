/* Laying operands inside one another, so that operators that join or cut tensors copy nothing.
 *
 * A tensor is seen as a matrix whose rows run along its last axis, and a part as a block of that.
 * Parts and wholes form trees, and only a tree's root has bytes of its own. Members of a tree agree
 * on the content of every byte that they share, so no write to one harms another. */
#include "plan.h"

/* Each step of a tree's life is looked at for each part, and beside so many a copy costs little. */
#define MAX_TREE_STEPS 2048

/* An operator's word that slot @part equals the block of slot @whole from element @offset on. */
typedef struct {
    size_t part, whole, offset;
    bool is_joined; /* the part is the input */
} Part;

typedef struct {
    size_t slot;
    size_t row, column;
} Place;

typedef struct {
    Place place;     /* in the slot that holds it; a root holds itself */
    bool is_movable; /* the arena will hold it, in whole bytes an element */
    bool is_rigid;   /* some member of its tree has to stay dense */
    size_t birth;    /* the first step that writes to its tree */
} Member;

typedef struct {
    Plan *plan;
    Member *members;      /* for each slot */
    size_t *n_live_bytes; /* for each step */
    size_t max_live_bytes;
} Forest;

static size_t width_of(const TenonTensor *tensor)
{
    return tensor->rank > 0 ? (size_t)tensor->dims[tensor->rank - 1] : 1;
}

static size_t height_of(const TenonTensor *tensor)
{
    return tensor->n_elements / width_of(tensor);
}

/* A view with the rows of its base is the same matrix, so the base can stand for it. */
static size_t matrix_behind(const Plan *plan, size_t slot)
{
    size_t base = slot == NO_SLOT ? NO_SLOT : plan->program->slots[slot].base;

    if (base == slot)
        return slot;

    const TenonTensor *view = &plan->slots[slot].value.pub, *viewed = &plan->slots[base].value.pub;

    return view->dtype == viewed->dtype && width_of(view) == width_of(viewed) ? base : slot;
}

TenonStatus call_declare_part(TenonCall *pub, size_t input, size_t output, bool is_joined,
                              size_t offset)
{
    const Call *call = CALL(pub);
    const TenonTensor *x = tenon_input(pub, input), *y = tenon_output(pub, output);

    TENON_TRY(call_require_stage(call, STAGE_INFER,
                                 is_joined ? "tenon_input_is_part" : "tenon_output_is_part"));
    if (!x || !y || x->n_elements == 0 || y->n_elements == 0)
        return TENON_OK;

    const TenonTensor *part = is_joined ? x : y, *whole = is_joined ? y : x;

    if (x->dtype != y->dtype || offset >= whole->n_elements ||
        offset / width_of(whole) + height_of(part) > height_of(whole) ||
        offset % width_of(whole) + width_of(part) > width_of(whole))
        return fail(TENON_PLUGIN_ERROR, "%s cannot be a part of %s from element %zu on",
                    type_describe(part, NULL), type_describe(whole, NULL), offset);
    if (!call->plan || !call->plan->parts)
        return TENON_OK;

    const Step *step = &call->plan->program->steps[call->step];
    size_t read = matrix_behind(call->plan, step->reads[input]), written = step->writes[output];

    g_array_append_vals(
        call->plan->parts,
        &(Part){is_joined ? read : written, is_joined ? written : read, offset, is_joined}, 1);
    return TENON_OK;
}

GArray *parts_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Part));
}

static const TenonTensor *tensor_at(const Forest *forest, size_t slot)
{
    return &forest->plan->slots[slot].value.pub;
}

static bool is_movable(const Forest *forest, size_t slot)
{
    return slot != NO_SLOT && forest->members[slot].is_movable;
}

static void require_dense(Forest *forest, size_t slot)
{
    if (slot != NO_SLOT && tensor_at(forest, slot)->n_elements > 0)
        forest->members[slot].is_rigid = height_of(tensor_at(forest, slot)) > 1;
}

static void survey_step(Forest *forest, size_t at)
{
    const Step *step = &forest->plan->program->steps[at];
    const Node *node = step->node;
    bool takes_pitches =
        forest->plan->steps[at].timing == STEP_INFERRED && !node_has_trait(node, TENON_VIEW);

    for (size_t i = 0; i < step->n_reads; i++) {
        unsigned flags = i < node->pub.n_inputs ? node_input_flags(node, i) : 0;

        if (!(flags & TENON_PORT_SHAPE) && !(takes_pitches && (flags & TENON_PORT_PITCHED)))
            require_dense(forest, step->reads[i]);
    }
    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        size_t slot = step->writes[i];

        if (slot == NO_SLOT)
            continue;

        const TenonTensor *y = tensor_at(forest, slot);

        forest->members[slot] = (Member){
            .place = {slot},
            .is_movable = takes_pitches && y->pitch == 0 && y->dtype != TENON_STRING &&
                          tenon_dtype_size(y->dtype),
            .birth = at,
        };
        if (!takes_pitches || !(node_output_flags(node, i) & TENON_PORT_PITCHED) ||
            width_of(y) * tenon_dtype_size(y->dtype) < MIN_PITCHED_ROW_BYTES)
            require_dense(forest, slot);
    }
}

/* An estimate of the arena's use, which leaves out scratch and work done in place. */
static void survey_memory(Forest *forest)
{
    const Program *program = forest->plan->program;
    size_t *n_live_bytes = forest->n_live_bytes, peak = 0;

    for (size_t slot = program->n_given; slot < program->n_slots; slot++) {
        size_t n_bytes =
            is_movable(forest, slot) ? tenon_tensor_n_bytes(tensor_at(forest, slot)) : 0;

        n_live_bytes[forest->members[slot].birth] += n_bytes;
        n_live_bytes[program->slots[slot].last_use + 1] -= n_bytes;
    }
    for (size_t at = 0; at <= program->n_steps; at++) {
        peak = MAX(peak, n_live_bytes[at]);
        n_live_bytes[at + 1] += n_live_bytes[at];
    }
    forest->max_live_bytes = peak + peak / 8;
}

/* Where element @offset of @slot lies in the root of its tree. */
static Place locate(const Forest *forest, size_t slot, size_t offset)
{
    size_t width = width_of(tensor_at(forest, slot));
    Place place = {slot, offset / width, offset % width};

    for (Place up; (up = forest->members[place.slot].place).slot != place.slot;)
        place = (Place){up.slot, place.row + up.row, place.column + up.column};
    return place;
}

static size_t n_bytes_live_at(const Forest *forest, size_t root, size_t at)
{
    bool is_live = forest->members[root].birth <= at && at <= forest->plan->slots[root].last_use;

    return is_live ? tenon_tensor_n_bytes(tensor_at(forest, root)) : 0;
}

/* What would be live at step @at if the tree of @part lay in that of @whole. */
static size_t n_live_bytes_merged(const Forest *forest, size_t part, size_t whole, size_t at)
{
    return forest->n_live_bytes[at] - n_bytes_live_at(forest, part, at) -
           n_bytes_live_at(forest, whole, at) + tenon_tensor_n_bytes(tensor_at(forest, whole));
}

/* Lays the tree of @root at @place, unless that takes a pitch that it cannot have, or keeps the
 * whole alive for so long that the arena grows. */
static void graft(Forest *forest, size_t root, Place place)
{
    Member *part = &forest->members[root], *whole = &forest->members[place.slot];
    PlannedSlot *slots = forest->plan->slots;
    size_t birth = MIN(part->birth, whole->birth);
    size_t last_use = MAX(slots[root].last_use, slots[place.slot].last_use);

    if (root == place.slot || (part->is_rigid && width_of(tensor_at(forest, root)) !=
                                                     width_of(tensor_at(forest, place.slot))))
        return;
    if (last_use - birth > MAX_TREE_STEPS)
        return;
    for (size_t at = birth; at <= last_use; at++)
        if (n_live_bytes_merged(forest, root, place.slot, at) > forest->max_live_bytes)
            return;
    for (size_t at = birth; at <= last_use; at++)
        forest->n_live_bytes[at] = n_live_bytes_merged(forest, root, place.slot, at);
    part->place = place;
    whole->is_rigid |= part->is_rigid;
    whole->birth = birth;
    slots[place.slot].last_use = last_use;
}

/* The root of @part's tree, and the place that it needs for @part to lie where it should. */
static size_t find_root_place(const Forest *forest, const Part *part, Place *out_place)
{
    Place from = locate(forest, part->part, 0), to = locate(forest, part->whole, part->offset);

    *out_place = (Place){to.slot, to.row - from.row, to.column - from.column};
    return from.slot;
}

/* Settles the first of @parts and returns how many that took. One that lies in a tree already can
 * move only with the whole of that tree, which the next parts must then bring along. */
static size_t settle_parts(Forest *forest, const Part *parts, size_t n_parts)
{
    size_t root = NO_SLOT, n_taken = 0, n_elements = 0;
    Place place = {0}, next;

    for (const Part *part = parts; n_taken < n_parts; part++, n_taken++) {
        if (!is_movable(forest, part->part) || !is_movable(forest, part->whole))
            break;
        if (n_taken == 0)
            root = find_root_place(forest, part, &place);
        else if (!part->is_joined || part->whole != parts->whole ||
                 find_root_place(forest, part, &next) != root ||
                 memcmp(&next, &place, sizeof place) != 0)
            break;
        n_elements += tensor_at(forest, part->part)->n_elements;
    }
    if (n_taken > 0 && n_elements == tensor_at(forest, root)->n_elements)
        graft(forest, root, place);
    return MAX(n_taken, 1);
}

static void write_place(const Forest *forest, size_t slot)
{
    PlannedSlot *planned = &forest->plan->slots[slot];
    TenonTensor *part = &planned->value.pub;
    Place place = locate(forest, slot, 0);
    size_t pitch = width_of(tensor_at(forest, place.slot));

    planned->root = place.slot;
    planned->offset_in_root = (place.row * pitch + place.column) * tenon_dtype_size(part->dtype);
    part->pitch = height_of(part) > 1 && width_of(part) != pitch ? pitch : 0;
}

void plan_embed_parts(Plan *plan, const GArray *parts)
{
    const Program *program = plan->program;

    if (parts->len == 0)
        return;

    g_autofree Member *members = g_new0(Member, program->n_slots);
    g_autofree size_t *n_live_bytes = g_new0(size_t, program->n_steps + 2);
    Forest forest = {plan, members, n_live_bytes};

    for (size_t at = 0; at < program->n_steps; at++)
        survey_step(&forest, at);
    for (size_t i = 0; i < program->graph->pub.n_outputs; i++)
        require_dense(&forest, program->output_slots[i]);
    survey_memory(&forest);
    for (size_t i = 0; i < parts->len;)
        i += settle_parts(&forest, &g_array_index(parts, Part, i), parts->len - i);
    for (size_t slot = program->n_given; slot < program->n_slots; slot++)
        if (members[slot].place.slot != slot)
            write_place(&forest, slot);
}
