/* Operators that resize or rearrange images, and those that pick among their boxes. */
#include <float.h>

#include "operator.h"

static TenonStatus resize_bilinear(Op *op)
{
    const char *mode = option(op, "half_pixel_centers")->i ? "half_pixel"
                       : option(op, "align_corners")->i    ? "align_corners"
                                                           : "asymmetric";
    TenonOperand *y = NODE("Resize", raw(op, 0), NULL, NULL, list(op, 1));

    with_string(with_string(y, "mode", "linear"), "coordinate_transformation_mode", mode);
    tenon_node_set_ints(y->producer, "axes", LIST(int64_t, 1, 2));
    return put_raw(op, 0, y);
}

/* Either way, the image is seen as [N, H, A, B, rest], and A and B change places. */
static TenonStatus move_blocks(Op *op)
{
    int64_t size = option(op, "block_size")->i;
    bool to_space = strcmp(op->name, "DEPTH_TO_SPACE") == 0;

    if (size < 1)
        return op_fail(op, TENON_INVALID_ATTRIBUTE, "block_size is %" PRId64, size);

    TenonOperand *x = raw(op, 0), *shape = NODE("Shape", x);
    TenonOperand *space = VECTOR(1, size, size, 1), *depth = VECTOR(1, 1, 1, size * size);
    TenonOperand *result =
        NODE("Mul", NODE("Div", shape, to_space ? depth : space), to_space ? space : depth);
    TenonOperand *coarse = CONCAT(to_space ? shape : result, VECTOR(size));
    TenonOperand *order = to_space ? VECTOR(0, 1, 2, 4, 3) : VECTOR(0, 1, 4, 2, 3);
    TenonOperand *parts = NODE("Div", NODE("Gather", coarse, order), VECTOR(1, 1, 1, 1, size));
    TenonOperand *y = PERMUTE(lower_reshape(op->graph, x, parts), 0, 1, 3, 2, 4);

    return put_raw(op, 0, lower_reshape(op->graph, y, result));
}

static TenonStatus require_hard_suppression(const Op *op)
{
    const TenonValue *sigma;

    if (raw(op, 5)->is_constant) {
        TENON_TRY(tenon_operand_value(raw(op, 5), &sigma));
        if (sigma->dtype == TENON_F32 && sigma->n_elements == 1 && *(float *)sigma->data == 0)
            return TENON_OK;
    }
    return op_fail(op, TENON_UNSUPPORTED_OPERATOR,
                   "soft suppression is not supported: sigma must be the constant 0");
}

/* The results are filled up with zeros, and the last output counts the others. */
static TenonStatus non_max_suppression(Op *op)
{
    bool gives_scores = strcmp(op->name, "NON_MAX_SUPPRESSION_V5") == 0;

    if (gives_scores)
        TENON_TRY(require_hard_suppression(op));

    /* An overlap that equals the threshold suppresses too, so that becomes the float below it. */
    TenonOperand *overlap = NODE("Mul", raw(op, 3), scalar(op, TENON_F32, 1 - FLT_EPSILON / 2));
    TenonOperand *rows =
        NODE("NonMaxSuppression", NODE("Unsqueeze", raw(op, 0), VECTOR(0)),
             NODE("Unsqueeze", raw(op, 1), VECTOR(0, 1)), list(op, 2), overlap, raw(op, 4));
    TenonOperand *kept = with_int(NODE("Gather", rows, scalar(op, TENON_I64, 2)), "axis", 1);
    TenonOperand *pads = CONCAT(VECTOR(0), NODE("Sub", list(op, 2), NODE("Shape", kept)));

    put_raw(op, 0, cast(op, NODE("Pad", kept, pads), TENON_I32));
    if (gives_scores)
        put_raw(op, 1, NODE("Pad", NODE("Gather", raw(op, 1), kept), pads));
    return put_raw(op, 1 + gives_scores, cast(op, NODE("Size", kept), TENON_I32));
}

const Lowering image_lowerings[] = {
    {"DEPTH_TO_SPACE", 1, 1, move_blocks, .options = OPTIONS(94, {"block_size", INT})},
    {"NON_MAX_SUPPRESSION_V4", 5, 2, non_max_suppression},
    {"NON_MAX_SUPPRESSION_V5", 6, 3, non_max_suppression},
    {"RESIZE_BILINEAR", 2, 1, resize_bilinear,
     .options = OPTIONS(15, {"new_height", INT}, {"new_width", INT}, {"align_corners", BYTE},
                        {"half_pixel_centers", BYTE})},
    {"SPACE_TO_DEPTH", 1, 1, move_blocks, .options = OPTIONS(19, {"block_size", INT})},
    {NULL},
};
