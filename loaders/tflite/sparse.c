/* Expanding a sparse constant. Products find its zeros again, where skipping them pays.
 *
 * The tensor is cut into blocks, which gives it further axes. Those are walked in the file's order,
 * as levels of a tree: a dense level has all its children, and a sparse one lists them. */
#include "loader.h"

typedef struct {
    bool is_sparse;
    size_t size, stride; /* the latter in elements of the dense tensor */
    FlatVector segments, indices;
} Level;

typedef struct {
    Level levels[2 * TENON_MAX_RANK];
    size_t n_levels, element_size, n_stored;
    const uint8_t *stored;
    uint8_t *dense;
} Tree;

/* A union of tables that hold a vector of int32, uint16 or uint8. */
static FlatVector read_indices(FlatTable level, int tag_field)
{
    int64_t tag = flat_int(level, tag_field, 1, 0);

    return flat_vector(flat_table(level, tag_field + 1), 0, tag == 1 ? 4 : tag == 2 ? 2 : 1);
}

static size_t index_at(FlatVector indices, size_t at)
{
    return unsigned_load(indices.bytes + at * indices.item_size, indices.item_size);
}

static bool read_levels(FlatTable sparsity, const TenonValue *type, Tree *tree)
{
    FlatVector order = flat_vector(sparsity, SPARSITY_ORDER, sizeof(int32_t));
    FlatVector blocked = flat_vector(sparsity, SPARSITY_BLOCK_MAP, sizeof(int32_t));
    FlatVector tables = flat_vector(sparsity, SPARSITY_LEVELS, TABLES);
    size_t rank = (size_t)type->rank, stride = 1;
    Level axes[N_ITEMS(tree->levels)];
    uint32_t seen = 0;

    if (blocked.n > rank || order.n != rank + blocked.n || tables.n != order.n)
        return false;
    for (size_t axis = rank; axis-- > 0; stride *= (size_t)type->dims[axis])
        axes[axis] = (Level){.size = (size_t)type->dims[axis], .stride = stride};

    /* From the innermost, so that a block divides its axis before that is taken. */
    for (size_t i = order.n; i-- > 0;) {
        FlatTable table = flat_table_at(tables, i);
        size_t axis = (size_t)flat_int_at(order, i);
        Level *level = &tree->levels[i];

        if (axis >= order.n || (axis < rank) != (i < rank) || (seen & BIT(axis)))
            return false;
        seen |= BIT(axis);
        if (axis >= rank) {
            size_t whole = (size_t)flat_int_at(blocked, axis - rank);
            size_t size = (size_t)flat_int(table, LEVEL_SIZE, 4, 0);

            if (whole >= rank || size == 0 || axes[whole].size % size != 0)
                return false;
            axes[axis] = (Level){.size = size, .stride = axes[whole].stride};
            axes[whole].size /= size;
            axes[whole].stride *= size;
        }
        *level = axes[axis];
        level->is_sparse = flat_int(table, LEVEL_IS_SPARSE, 1, 0);
        level->segments = read_indices(table, LEVEL_SEGMENTS_TAG);
        level->indices = read_indices(table, LEVEL_INDICES_TAG);
        if (!level->is_sparse && (size_t)flat_int(table, LEVEL_SIZE, 4, 0) != level->size)
            return false;
    }
    tree->n_levels = order.n;
    return true;
}

/* Copies what lies under node number @node of level @depth, which starts at element @offset. */
static bool copy_subtree(const Tree *tree, size_t depth, size_t node, size_t offset)
{
    if (depth == tree->n_levels) {
        if (node < tree->n_stored)
            memcpy(tree->dense + offset * tree->element_size,
                   tree->stored + node * tree->element_size, tree->element_size);
        return node < tree->n_stored;
    }

    const Level *level = &tree->levels[depth];
    size_t first = node * level->size, end = first + level->size;

    if (level->is_sparse) {
        if (node + 1 >= level->segments.n)
            return false;
        first = index_at(level->segments, node);
        end = index_at(level->segments, node + 1);
        if (first > end || end > level->indices.n || end - first > level->size)
            return false;
    }
    for (size_t child = first; child < end; child++) {
        size_t index = level->is_sparse ? index_at(level->indices, child) : child - first;

        if (index >= level->size ||
            !copy_subtree(tree, depth + 1, child, offset + index * level->stride))
            return false;
    }
    return true;
}

TenonStatus sparse_expand(const Loader *loader, const Tensor *tensor, const TenonValue *type,
                          TenonValue **out_value)
{
    Tree tree = {.element_size = tenon_dtype_size(type->dtype), .stored = tensor->data.bytes};

    if (tree.element_size == 0 || type->dtype == TENON_STRING || type->dtype == TENON_BOOL)
        return tenon_fail(loader->source, TENON_UNSUPPORTED_TYPE, "sparse constant '%s' is %s",
                          tensor->name, tenon_dtype_name(type->dtype));
    tree.n_stored = tensor->data.n / tree.element_size;
    if (type->n_elements == 0)
        return tenon_value_new(loader->source, type, out_value);
    if (read_levels(flat_table(tensor->table, TENSOR_SPARSITY), type, &tree)) {
        TENON_TRY(tenon_value_new(loader->source, type, out_value));
        tree.dense = (*out_value)->data;
        if (copy_subtree(&tree, 0, 0, 0))
            return TENON_OK;
    }
    return malformed(loader, "the indices of sparse constant '%s' do not fit %s and %zu values",
                     tensor->name, tenon_graph_describe(loader->graph, type), tree.n_stored);
}
