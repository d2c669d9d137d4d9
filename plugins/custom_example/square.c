/* Lesson 1, the smallest operator: y = x². It is C99, and C++ too.
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags tenon) square.c -o square.so
 */
#include <tenon/plugin.h>

static TenonStatus square_run(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    const float *src = (const float *)x->data;
    float *dst = (float *)tenon_output(call, 0)->data;

    for (size_t i = 0; i < x->n_elements; i++)
        dst[i] = src[i] * src[i];
    return TENON_OK;
}

static const TenonOp square = {
    TENON_OP_INIT,
    .domain = "com.example",
    .name = "Square",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_IN_PLACE,
    .infer = tenon_infer_like_input,
    .run = square_run,
};

TENON_PLUGIN("square", &square)
