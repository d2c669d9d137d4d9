/* What the layers that pool regions of interest share. */
#include "openvino_ops/detection/regions.h"

float regions_spread(float first, float last, size_t index, size_t n, size_t n_pixels)
{
    float extent = (float)n_pixels - 1, at = 0.5F * (first + last) * extent;

    /* The last is not left to rounding, which could push it off the map. */
    if (n > 1 && index == n - 1)
        at = last * extent;
    else if (n > 1)
        at = (float)index * ((last - first) * extent / (float)(n - 1)) + first * extent;
    return at >= 0 && at <= extent ? at : NAN;
}

TenonStatus regions_admit(const TenonCall *call, size_t indices, size_t *out_n_regions)
{
    const TenonTensor *list = call->inputs[indices], *y = call->outputs[0];
    size_t n = 0, n_regions = (size_t)y->dims[0], region_size = y->n_elements / n_regions;
    int64_t n_images = call->inputs[0]->dims[0];

    for (; n < n_regions; n++) {
        int64_t image = tensor_int_at(list, n * (list->n_elements / n_regions));

        if (image == -1)
            break;
        if (image < 0 || image >= n_images)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "region %zu has batch index %" PRId64 ", out of range for %" PRId64
                              " images",
                              n, image, n_images);
    }
    memset(floats_out(call, 0) + n * region_size, 0, (n_regions - n) * region_size * sizeof(float));
    *out_n_regions = n;
    return TENON_OK;
}

TenonStatus regions_lower(TenonCall *call, TenonGraph *patch, size_t first_map, size_t end_map)
{
    for (size_t i = first_map; i < end_map; i++)
        TENON_TRY(require_rank(call, i, "a feature map", 4));

    TenonNode *work =
        tenon_graph_add_node(patch, call->op->data, TENON_NEWEST_OPSET, NULL, 0, NULL, 1, NULL);

    for (size_t i = 0; i < call->n_inputs; i++) {
        TenonOperand *x = call->node->inputs[i];

        if (x && tenon_dtype_in(x->type->dtype, TENON_FLOATS) && x->type->dtype != TENON_F32)
            x = lower_cast(patch, x, TENON_F32);
        if (i >= first_map && i < end_map)
            x = lower_transpose(patch, x, LIST(int64_t, 0, 2, 3, 1));
        tenon_node_set_input(work, i, x);
    }
    node_copy_attrs(work, call->node);

    TenonOperand *y = lower_transpose(patch, work->outputs[0], LIST(int64_t, 0, 3, 1, 2));

    output_from(call, patch, 0, y, TENON_F32);
    return TENON_OK;
}
