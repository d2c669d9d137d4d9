/* Binarizer, Imputer, Normalizer and Scaler, which keep the shape and work along the last axis. */
#include <math.h>

#include "common/dtypes.h"
#include "common/shape.h"
#include "ml_ops/families.h"
#include "ml_ops/list.h"

#define FOR_EACH_FEATURE_TYPE(X)                                                                   \
    FOR_EACH_REAL_TYPE(X) X(i32, int32_t, TENON_I32) X(i64, int64_t, TENON_I64)
#define FEATURE_DTYPES TENON_DTYPES(TENON_F32, TENON_F64, TENON_I32, TENON_I64)

typedef enum { NORM_MAX, NORM_L1, NORM_L2 } Norm;

/* A list with a value for each feature, or one for all. */
typedef struct {
    List list;
    size_t step;
} PerFeature;

/* The attributes of all four operators. Each fills in its own. */
typedef struct {
    float threshold;
    Norm norm;
    PerFeature offset, scale, imputed;
    float replaced_float;
    int64_t replaced_int;
} Settings;

typedef void (*RowFunction)(const Settings *settings, size_t n, const void *x, void *y);

/* The `data` of a descriptor. */
typedef struct {
    TenonStatus (*read)(const TenonCall *call, Settings *settings);
    RowFunction row[N_DTYPES];
} Preprocessor;

#define ROW_FUNCTIONS(name)                                                                        \
    {                                                                                              \
        [TENON_F32] = name##_f32, [TENON_F64] = name##_f64, [TENON_I32] = name##_i32,              \
        [TENON_I64] = name##_i64                                                                   \
    }

/* Reads attribute @name, and holds it against the input's shape as far as that is known. */
static TenonStatus per_feature_read(const TenonCall *call, const char *name, PerFeature *out_values)
{
    const TenonTensor *x = call->inputs[0];
    List list = list_of_attr(call, name);
    bool is_known = x->rank >= 0 && last_dim(x) >= 0;

    *out_values = (PerFeature){list, list.n > 1};
    if (list.n == 0 || (list.n > 1 && is_known && (int64_t)list.n != last_dim(x)))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s has %zu values, but must have one, or one for each feature of %s",
                          name, list.n, tenon_describe(call, x));
    return TENON_OK;
}

static inline float float_for(const PerFeature *values, size_t feature)
{
    return ((const float *)values->list.data)[feature * values->step];
}

static inline int64_t int_for(const PerFeature *values, size_t feature)
{
    return ((const int64_t *)values->list.data)[feature * values->step];
}

static TenonStatus binarizer_read(const TenonCall *call, Settings *settings)
{
    settings->threshold = tenon_attr(call, "threshold")->f;
    return TENON_OK;
}

#define DEFINE_BINARIZE(tag, T, dtype)                                                             \
    static void binarize_##tag(const Settings *settings, size_t n, const void *x, void *y)         \
    {                                                                                              \
        for (size_t i = 0; i < n; i++)                                                             \
            ((T *)y)[i] = (double)((const T *)x)[i] > settings->threshold;                         \
    }
FOR_EACH_FEATURE_TYPE(DEFINE_BINARIZE)

static TenonStatus imputer_read(const TenonCall *call, Settings *settings)
{
    bool is_integral = dtype_is_integral(call->inputs[0]->dtype);

    settings->replaced_float = tenon_attr(call, "replaced_value_float")->f;
    settings->replaced_int = tenon_attr(call, "replaced_value_int64")->i;
    return per_feature_read(call, is_integral ? "imputed_value_int64s" : "imputed_value_floats",
                            &settings->imputed);
}

static inline double impute_real(const Settings *settings, size_t feature, double x)
{
    bool is_missing = isnan(settings->replaced_float) ? isnan(x) : x == settings->replaced_float;

    return is_missing ? float_for(&settings->imputed, feature) : x;
}

static inline int64_t impute_int(const Settings *settings, size_t feature, int64_t x)
{
    return x == settings->replaced_int ? int_for(&settings->imputed, feature) : x;
}

#define DEFINE_IMPUTE(tag, T, impute)                                                              \
    static void impute_##tag(const Settings *settings, size_t n, const void *x, void *y)           \
    {                                                                                              \
        for (size_t i = 0; i < n; i++)                                                             \
            ((T *)y)[i] = (T)impute(settings, i, ((const T *)x)[i]);                               \
    }
DEFINE_IMPUTE(f32, float, impute_real)
DEFINE_IMPUTE(f64, double, impute_real)
DEFINE_IMPUTE(i32, int32_t, impute_int)
DEFINE_IMPUTE(i64, int64_t, impute_int)

static TenonStatus normalizer_read(const TenonCall *call, Settings *settings)
{
    settings->norm = (Norm)tenon_attr(call, "norm")->i;
    return TENON_OK;
}

/* MAX is the highest value, not the largest magnitude. */
static inline double norm_add(Norm norm, double total, double x)
{
    return norm == NORM_MAX ? MAX(x, total) : total + (norm == NORM_L1 ? fabs(x) : x * x);
}

static inline double norm_divisor(Norm norm, double total)
{
    return total == 0 ? 1 : norm == NORM_L2 ? sqrt(total) : total;
}

#define DEFINE_NORMALIZE(tag, T, dtype)                                                            \
    static void normalize_##tag(const Settings *settings, size_t n, const void *x, void *y)        \
    {                                                                                              \
        double total = settings->norm == NORM_MAX ? -INFINITY : 0;                                 \
                                                                                                   \
        for (size_t i = 0; i < n; i++)                                                             \
            total = norm_add(settings->norm, total, (double)((const T *)x)[i]);                    \
        total = norm_divisor(settings->norm, total);                                               \
        for (size_t i = 0; i < n; i++)                                                             \
            ((float *)y)[i] = (float)((double)((const T *)x)[i] / total);                          \
    }
FOR_EACH_FEATURE_TYPE(DEFINE_NORMALIZE)

static TenonStatus scaler_read(const TenonCall *call, Settings *settings)
{
    TENON_TRY(per_feature_read(call, "offset", &settings->offset));
    return per_feature_read(call, "scale", &settings->scale);
}

#define DEFINE_SCALE(tag, T, dtype)                                                                \
    static void scale_##tag(const Settings *settings, size_t n, const void *x, void *y)            \
    {                                                                                              \
        for (size_t i = 0; i < n; i++)                                                             \
            ((float *)y)[i] = (((const T *)x)[i] - float_for(&settings->offset, i)) *              \
                              float_for(&settings->scale, i);                                      \
    }
FOR_EACH_FEATURE_TYPE(DEFINE_SCALE)

static TenonStatus preprocess_infer(TenonCall *call)
{
    const Preprocessor *preprocessor = call->op->data;
    Settings settings;

    TENON_TRY(preprocessor->read(call, &settings));
    return tenon_infer_like_input(call);
}

static TenonStatus preprocess_create(TenonCall *call)
{
    const Preprocessor *preprocessor = call->op->data;
    Settings *settings = tenon_alloc(call, 1, sizeof *settings);

    call->state = settings;
    return settings ? preprocessor->read(call, settings) : TENON_OUT_OF_MEMORY;
}

static TenonStatus preprocess_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Preprocessor *preprocessor = call->op->data;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    size_t n = (size_t)last_dim(x);
    size_t n_x_bytes = n * tenon_dtype_size(x->dtype), n_y_bytes = n * tenon_dtype_size(y->dtype);

    (void)worker;
    for (size_t row = begin; row < end; row++)
        preprocessor->row[x->dtype](call->state, n, (const char *)x->data + row * n_x_bytes,
                                    (char *)y->data + row * n_y_bytes);
    return TENON_OK;
}

static TenonStatus preprocess_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    size_t n = (size_t)last_dim(x);

    return tenon_parallel_for(call, x->n_elements / n, grain_for(n), preprocess_task, call);
}

#define PREPROCESS_OP_INIT(read, row)                                                              \
    ML_OP_INIT,                                                                                    \
        .dtypes = FEATURE_DTYPES, .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,      \
        .data = &(const Preprocessor){read, ROW_FUNCTIONS(row)}, .infer = preprocess_infer,        \
        .create = preprocess_create, .run = preprocess_run

static const TenonOp binarizer = {
    PREPROCESS_OP_INIT(binarizer_read, binarize),
    .name = "Binarizer",
    .attributes = "threshold: float = 0",
};

static const TenonOp imputer = {
    PREPROCESS_OP_INIT(imputer_read, impute),
    .name = "Imputer",
    .attributes = "imputed_value_floats?: floats, replaced_value_float: float = 0, "
                  "imputed_value_int64s?: ints, replaced_value_int64: int = 0",
};

static const TenonOp normalizer = {
    PREPROCESS_OP_INIT(normalizer_read, normalize),
    .name = "Normalizer",
    .signature = "x: T -> y: float32",
    .attributes = "norm: MAX|L1|L2 = MAX",
};

static const TenonOp scaler = {
    PREPROCESS_OP_INIT(scaler_read, scale),
    .name = "Scaler",
    .signature = "x: T -> y: float32",
    .attributes = "offset: floats = [0], scale: floats = [1]",
};

const TenonOp *const ml_preprocess_ops[] = {&binarizer, &imputer, &normalizer, &scaler, NULL};
