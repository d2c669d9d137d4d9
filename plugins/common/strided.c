/* The one strided copy in any number of dimensions. */
#include "common/strided.h"

#include <assert.h>

#include "common/util.h"

enum {
    TASK_BYTES = 1 << 16,
    BLOCK_BYTES = 1024, /* a contiguous row up to this size moves as one element */
    SHORT_ROW = 8       /* fewer elements than this do not pay for starting a row */
};

typedef struct {
    Strided shape;
    const char *src;
    char *dst;
} CopyJob;

void strides_of_dims(int rank, const int64_t *dims, int64_t *out_strides)
{
    int64_t stride = 1;

    for (int axis = rank - 1; axis >= 0; axis--) {
        out_strides[axis] = stride;
        stride *= dims[axis];
    }
}

void strides_of_tensor(const TenonTensor *tensor, int64_t *out_strides)
{
    int64_t stride = 1;

    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        out_strides[axis] = stride;
        stride *=
            axis == tensor->rank - 1 ? (int64_t)tenon_tensor_pitch(tensor) : tensor->dims[axis];
    }
}

void strided_add_axis(Strided *strided, int64_t n, int64_t src_stride, int64_t dst_stride)
{
    if (n == 1)
        return;

    ptrdiff_t size = (ptrdiff_t)strided->element_size;
    StridedAxis axis = {(size_t)n, src_stride * size, dst_stride * size};

    if (strided->n_axes > 0) {
        StridedAxis outer = strided->axis[strided->n_axes - 1];

        if (outer.src_step == n * axis.src_step && outer.dst_step == n * axis.dst_step)
            axis.n *= strided->axis[--strided->n_axes].n;
    }
    assert(strided->n_axes < STRIDED_MAX_AXES);
    strided->axis[strided->n_axes++] = axis;
}

void strided_advance(Strided *strided, int64_t n_src, int64_t n_dst)
{
    strided->first.src += n_src * (ptrdiff_t)strided->element_size;
    strided->first.dst += n_dst * (ptrdiff_t)strided->element_size;
}

StridedAxis strided_take_axis(Strided *strided, int index)
{
    StridedAxis taken = strided->axis[index];

    strided->n_axes--;
    for (int i = index; i < strided->n_axes; i++)
        strided->axis[i] = strided->axis[i + 1];
    return taken;
}

size_t strided_count(const Strided *strided)
{
    size_t count = 1;

    for (int i = 0; i < strided->n_axes; i++)
        count *= strided->axis[i].n;
    return count;
}

static void place_move(StridedPlace *place, const StridedAxis *axis, ptrdiff_t n_steps)
{
    place->src += n_steps * axis->src_step;
    place->dst += n_steps * axis->dst_step;
}

static StridedPlace locate(const Strided *strided, size_t index, size_t *out_position)
{
    StridedPlace place = strided->first;

    for (int i = strided->n_axes - 1; i >= 0; i--) {
        out_position[i] = index % strided->axis[i].n;
        index /= strided->axis[i].n;
        place_move(&place, &strided->axis[i], (ptrdiff_t)out_position[i]);
    }
    return place;
}

StridedPlace strided_place(const Strided *strided, size_t index)
{
    size_t position[STRIDED_MAX_AXES];

    return locate(strided, index, position);
}

/* Inlined for each constant @size, so that an element moves in one instruction. */
static inline void copy_each(StridedAxis row, size_t size, const char *src, char *dst)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)row.n; i++)
        memcpy(dst + i * row.dst_step, src + i * row.src_step, size);
}

static void copy_one_by_one(StridedAxis row, size_t size, const char *src, char *dst)
{
    switch (size) {
    case 1:
        copy_each(row, 1, src, dst);
        break;
    case 2:
        copy_each(row, 2, src, dst);
        break;
    case 4:
        copy_each(row, 4, src, dst);
        break;
    case 8:
        copy_each(row, 8, src, dst);
        break;
    case 16:
        copy_each(row, 16, src, dst);
        break;
    default:
        copy_each(row, size, src, dst);
    }
}

void elements_fill(void *dst, size_t n, const void *element, size_t element_size)
{
    size_t n_seeds = MIN(n, 16);
    size_t n_bytes = n * element_size, n_done = n_seeds * element_size, n_source = n_done;

    copy_one_by_one((StridedAxis){n_seeds, 0, (ptrdiff_t)element_size}, element_size, element, dst);
    /* What is written already serves as the source, which doubles while it fits the cache. */
    while (n_done < n_bytes) {
        memcpy((char *)dst + n_done, dst, MIN(n_source, n_bytes - n_done));
        n_done += n_source;
        if (n_done <= 8192)
            n_source = n_done;
    }
}

void strided_copy_row(StridedAxis row, size_t element_size, const void *src, void *dst)
{
    bool writes_densely = row.dst_step == (ptrdiff_t)element_size;

    if (writes_densely && row.src_step == row.dst_step)
        memcpy(dst, src, row.n * element_size);
    else if (writes_densely && row.src_step == 0)
        elements_fill(dst, row.n, src, element_size);
    else
        copy_one_by_one(row, element_size, src, dst);
}

static TenonStatus copy_task(void *context, size_t begin, size_t end, size_t worker)
{
    const CopyJob *job = context;
    const StridedAxis *axes = job->shape.axis;
    int last = job->shape.n_axes - 1;
    size_t position[STRIDED_MAX_AXES] = {0};
    StridedPlace place = locate(&job->shape, begin, position);

    (void)worker;
    while (begin < end) {
        StridedAxis row = axes[last];

        row.n = MIN(row.n - position[last], end - begin);
        strided_copy_row(row, job->shape.element_size, job->src + place.src, job->dst + place.dst);
        begin += row.n;
        for (int i = last; i > 0; i--) {
            place_move(&place, &axes[i], -(ptrdiff_t)position[i]);
            position[i] = 0;
            if (position[i - 1] + 1 < axes[i - 1].n) {
                place_move(&place, &axes[i - 1], 1);
                position[i - 1]++;
                break;
            }
        }
    }
    return TENON_OK;
}

/* Restates the copy so that it has a last axis, and one that is worth a loop if possible. */
static void lengthen_rows(Strided *shape)
{
    ptrdiff_t size = (ptrdiff_t)shape->element_size;

    if (shape->n_axes == 0)
        shape->axis[shape->n_axes++] = (StridedAxis){1, size, size};

    StridedAxis *row = &shape->axis[shape->n_axes - 1];

    if (shape->n_axes > 1 && row->src_step == size && row->dst_step == size &&
        row->n * shape->element_size <= BLOCK_BYTES) {
        shape->element_size *= row->n;
        shape->n_axes--;
    } else if (shape->n_axes > 1 && row->n < SHORT_ROW && row->n < row[-1].n) {
        StridedAxis longer = row[-1];

        row[-1] = *row;
        *row = longer;
    }
}

static bool is_in_place(const Strided *strided, const char *src, const char *dst)
{
    for (int i = 0; i < strided->n_axes; i++)
        if (strided->axis[i].src_step != strided->axis[i].dst_step)
            return false;
    return src + strided->first.src == dst + strided->first.dst;
}

TenonStatus strided_copy(const TenonCall *call, const Strided *strided, const void *src, void *dst)
{
    if (strided_count(strided) == 0 || is_in_place(strided, src, dst))
        return TENON_OK;

    CopyJob job = {*strided, src, dst};

    lengthen_rows(&job.shape);
    return tenon_parallel_for(call, strided_count(&job.shape),
                              divide_up(TASK_BYTES, MAX(job.shape.element_size, 1)), copy_task,
                              &job);
}

TenonStatus strided_copy_block(const TenonCall *call, const int64_t *dims, const TenonTensor *src,
                               int64_t src_offset, const TenonTensor *dst, int64_t dst_offset)
{
    Strided copy = {.element_size = tenon_dtype_size(src->dtype)};
    int64_t src_strides[TENON_MAX_RANK] = {0}, dst_strides[TENON_MAX_RANK] = {0};

    strides_of_tensor(src, src_strides);
    strides_of_tensor(dst, dst_strides);
    strided_advance(&copy, src_offset, dst_offset);
    for (int axis = 0; axis < src->rank; axis++)
        strided_add_axis(&copy, dims[axis], src_strides[axis], dst_strides[axis]);
    return strided_copy(call, &copy, src->data, dst->data);
}
