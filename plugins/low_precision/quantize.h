/* Quantising: a plan, which may fail and edits nothing, and then its writing, which cannot fail. */
#pragma once

#include "low_precision/ranges.h"

extern const TenonTransform quantize_transform, precision_transform;

/* coding.c: the options, and how a range becomes integers. */

typedef enum { POWERS_NOWHERE, POWERS_FOR_ACTIVATIONS, POWERS_FOR_ALL } Powers;
enum { CHOSEN_FLOAT, CHOSEN_INT16 };

typedef struct {
    TenonDType dtype, wide_dtype; /* of activations: as a rule, and in layers raised to 16 bits */
    bool is_symmetric, is_per_channel, reduces_range;
    Powers powers;
    GHashTable *chosen; /* see node_choice() */
} Settings;

TenonStatus settings_read(const Walk *walk, const char *const *options, Settings *out_settings);
void settings_clear(Settings *settings);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)

/* real = (code - zero_point) * scale */
typedef struct {
    TenonDType dtype;
    float scale;
    int zero_point;
} Coding;

Coding coding_for(const Settings *settings, TenonDType dtype, Range range);

/* The reals that the least and the greatest code stand for. */
Range coding_range(Coding coding);

/* The least power of two that is not below @scale. */
float power_of_two_above(float scale);

/* layers.c: which nodes are quantised, and how. */

typedef enum {
    NO_LAYER,
    PRODUCT,  /* has weights, and is always worth quantising */
    COMBINER, /* is quantised only between other layers */
    MOVER,    /* likewise; its result has its input's coding, and so no error */
} Role;

/* All are NULL for a bias that stays as it is; one that stays float has only @values. */
typedef struct {
    TenonValue *values, *scales, *zero_points;
    int axis; /* of the scales, if they are a vector */
} Quantized;

typedef struct {
    TenonNode *node;
    Role role;
    TenonDType dtype, result_dtype; /* the latter is none if the result stays float */
    bool is_raised;                 /* to 16 bits, its weights too */
    TenonNode *norm;                /* a BatchNormalization after it, folded into its weights */
    TenonNode *clip;                /* a Relu or Clip after those */
    Range bounds;                   /* of that */
    TenonOperand *result;           /* of the last of the three; once written, what stands for it */
    Quantized weights, bias;        /* empty unless the weights are a literal */
} Layer;

typedef struct {
    bool is_quiet;
    const Walk *walk;
    Settings settings;
    GHashTable *ranges; /* operand to Range */
    GPtrArray *layers;  /* in running order */
    int opset;
} Plan;

Role role_of(const TenonNode *node);

/* How many of @layer's first inputs are activations. */
size_t layer_n_activations(const Layer *layer);

TenonStatus plan_make(Plan *plan, const Walk *walk, const char *const *options);
void plan_clear(Plan *plan);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static inline Range *plan_range(const Plan *plan, const TenonOperand *operand)
{
    return g_hash_table_lookup(plan->ranges, operand);
}

/* weights.c */

/* Whether the BatchNormalization @norm can be folded into the Conv @node. */
bool norm_can_fold(const TenonNode *node, const TenonNode *norm);

/* Quantises the literal weights and the bias of the product @layer. Declines if some are not
 * finite. */
TenonStatus weights_quantize(const Settings *settings, float input_scale, Layer *layer);

/* quantize.c */

void plan_write(Plan *plan);
