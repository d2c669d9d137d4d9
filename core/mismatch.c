/* Holding a value against the type of its operand, and naming the likely mistake. */
#include "session.h"

/* Whether @value would have the shape of @type after a batch axis were added, if it has only three,
 * and its axes were put in @order. */
static bool fits_as_image(const TenonValue *type, const TenonValue *value, const char *order)
{
    int64_t dims[4];

    if (value->rank != 3 && value->rank != 4)
        return false;
    for (int i = 0; i < 4; i++) {
        int axis = order[i] - '0' - (4 - value->rank);

        dims[i] = axis < 0 ? 1 : value->dims[axis];
    }
    return shapes_agree(type, &(TenonValue){.rank = 4, .dims = dims});
}

static const char *likely_mistake(const TenonValue *type, const TenonValue *value)
{
    if (type->kind != TENON_TENSOR || value->kind != TENON_TENSOR)
        return "";
    if (type->dtype != value->dtype)
        return type->dtype == TENON_F32 && value->dtype == TENON_F64 ? ": convert it to float32"
                                                                     : "";
    if (type->rank == value->rank + 1 && type->dims[0] <= 1 &&
        shapes_agree(&(TenonValue){.rank = value->rank, .dims = type->dims + 1}, value))
        return ": it lacks the batch axis, so add one of length 1 in front";
    if (fits_as_image(type, value, "0312"))
        return ": it looks like NHWC, and the model takes NCHW. Move the channels forward, or load "
               "the model with the transform `layout host=nhwc`";
    if (fits_as_image(type, value, "0231"))
        return ": it looks like NCHW, and the model takes NHWC. Move the channels last, or load "
               "the model with the transform `layout host=nchw`";
    return "";
}

TenonStatus check_value(const Operand *operand, const TenonValue *value, const char *what,
                        const char *name)
{
    const TenonValue *type = operand->pub.type;
    TenonStatus status = !types_equal(type, value)    ? TENON_TYPE_MISMATCH
                         : !shapes_agree(type, value) ? TENON_SHAPE_MISMATCH
                                                      : TENON_OK;

    if (status == TENON_OK)
        return TENON_OK;
    return fail(status, "%s '%s' must be %s, but is %s%s", what, name,
                type_describe(type, operand->store->symbols), type_describe(value, NULL),
                likely_mistake(type, value));
}

TenonStatus check_input(const Operand *input, const TenonValue *value)
{
    return check_value(input, value, "input", input->pub.name);
}
