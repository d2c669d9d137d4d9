/* Lesson 2, an attribute and a span: the Snake activation, y = x + sin²(alpha x) / alpha.
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags tenon) snake.c -o snake.so -lm
 */
#include <math.h>
#include <tenon/plugin.h>

typedef struct {
    float alpha;
} Snake;

/* Once for each node of the model. Tenon has checked the attribute's name and kind already. */
static TenonStatus snake_create(TenonCall *call)
{
    Snake *snake = tenon_alloc(call, 1, sizeof *snake);

    if (!snake)
        return TENON_OUT_OF_MEMORY;
    snake->alpha = tenon_attr(call, "alpha")->f;
    if (snake->alpha == 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "alpha must not be 0");
    call->state = snake;
    return TENON_OK;
}

/* Given the work as a span, Tenon can spread it over threads, or fuse it into a Conv before it. */
static void snake_span(const void *state, size_t n, const float *x, float *y)
{
    const Snake *snake = state;

    for (size_t i = 0; i < n; i++) {
        float wave = sinf(snake->alpha * x[i]);

        y[i] = x[i] + wave * wave / snake->alpha;
    }
}

static const TenonOp snake = {
    TENON_OP_INIT,
    .domain = "com.example",
    .name = "Snake",
    .attributes = "alpha: float = 1",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_ELEMENTWISE | TENON_PARTIAL_INPUTS,
    .infer = tenon_infer_like_input,
    .create = snake_create,
    .span = snake_span,
    .run = tenon_run_span,
};

TENON_PLUGIN("custom_example", &snake)
