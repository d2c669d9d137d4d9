/* Lesson 5, an activation that fuses into Conv as fast as a bundled one: y = x / (1 + |x|).
 *
 *     cc -shared -fPIC -O3 $(pkg-config --cflags tenon) softsign.c -o softsign.so
 *
 * A Conv or MatMul calls a `span` on each tile of its output while that is in cache. What is left
 * to you is the vector width: -O3 vectorises the loop, and `target` compiles it for wider CPUs. */
#include <math.h>
#include <tenon/plugin.h>

static inline void softsign_plain(const void *state, size_t n, const float *x, float *y)
{
    (void)state;
    for (size_t i = 0; i < n; i++)
        y[i] = x[i] / (1 + fabsf(x[i]));
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void softsign_avx2(const void *state, size_t n,
                                                          const float *x, float *y)
{
    softsign_plain(state, n, x, y);
}

__attribute__((target("avx512f"))) static void softsign_avx512(const void *state, size_t n,
                                                               const float *x, float *y)
{
    softsign_plain(state, n, x, y);
}

static const TenonSpan kernels[] = {softsign_plain, softsign_avx2, softsign_avx512};
#else
static const TenonSpan kernels[] = {softsign_plain};
#endif

/* call->isa is the best that the CPU has and the host allows. */
static TenonStatus softsign_create(TenonCall *call)
{
    call->state = &kernels[(size_t)call->isa < sizeof kernels / sizeof *kernels ? call->isa : 0];
    return TENON_OK;
}

static void softsign_span(const void *state, size_t n, const float *x, float *y)
{
    (*(const TenonSpan *)state)(NULL, n, x, y);
}

static const TenonOp softsign = {
    TENON_OP_INIT,
    .domain = "com.example",
    .name = "Softsign",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_ELEMENTWISE | TENON_PARTIAL_INPUTS,
    .infer = tenon_infer_like_input,
    .create = softsign_create,
    .run = tenon_run_span,
    .span = softsign_span,
};

TENON_PLUGIN("softsign", &softsign)
