/* The one computation that all softmax attention comes to, and what its two operators share:
 * tenon::Attend, which common/lower_attention.h describes, and the tenon::FusedAttention of
 * fused.h. Both have the query, key and value as their first inputs. */
#pragma once

#include "common/lower_attention.h"
#include "std_ops/attention/heads.h"
#include "std_ops/attention/row_kernels.h"

enum {
    ATTEND_QUERY,
    ATTEND_KEY,
    ATTEND_VALUE,
    ATTEND_MASK,
    ATTEND_KEY_COUNTS,
    ATTEND_STARTS,
    ATTEND_SINKS
};
enum { ATTEND_Y, ATTEND_SCORES };

#define MAX_SCORE_STEPS 8

/* What an operand does to the scores. The last two put a fill where it is false, or true. */
typedef enum { STEP_ADD, STEP_MULTIPLY, STEP_DIVIDE, STEP_KEEP, STEP_HIDE } StepKind;

typedef struct {
    StepKind kind;
    size_t input;
    Heads layout;      /* the strides are 0 where it broadcasts */
    bool is_per_query; /* one element stands for all keys; always so for a factor or a divisor */
    double fill;
} ScoreStep;

/* What only the run knows. Each tensor may be NULL. */
typedef struct {
    const TenonTensor *key_counts, *starts, *sinks;
    double scale;
    size_t first_step; /* those before it are in @scale */
} AttendArguments;

/* What a query yields if its softmax is not defined. */
typedef enum {
    BLIND_GIVES_ZEROS, /* zeros if it sees no key; a NaN spreads */
    BLIND_GIVES_NAN,
    NAN_GIVES_ZEROS /* its weights are zeros in either case */
} Undefined;

typedef struct {
    Heads query, key, value, y, scores;
    size_t key_element_stride; /* where this is not 1, the stride of the keys' tokens is */
    size_t n_steps;
    ScoreStep steps[MAX_SCORE_STEPS];
    Undefined undefined;
    size_t n_unmasked_keys;
    size_t window; /* SIZE_MAX for none */
    double scale, soft_cap;
    ScoresStage scores_stage;
    const RowKernels *kernels;

    /* attend_plan() sets the rest. */
    size_t group_size;  /* heads of queries for each head of keys */
    bool is_tiled;      /* by matrix products, and not query by query */
    size_t block_rows;  /* queries to a task */
    size_t row_n_bytes; /* from one query's weights to the next in scratch */
    size_t n_tiles, key_tile_length, tile_length, tiles_offset, packed_heads_offset;
} AttendPlan;

/* In `prepare`: picks the algorithm and reserves its scratch, which is linear in the tokens. */
TENON_MUST_USE TenonStatus attend_plan(TenonCall *call, AttendPlan *plan);

/* In `run`: writes the outputs. Counts and starts must lie between 0 and the number of keys. */
TENON_MUST_USE TenonStatus attend_compute(TenonCall *call, AttendArguments arguments);
