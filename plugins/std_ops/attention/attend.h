/* What the two halves of tenon::Attend share. It is the one kernel that every form of softmax
 * attention lowers to, and common/lower_attention.h says what it computes. */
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

typedef struct {
    Heads query, key, value, y, scores;
    Heads mask;             /* the strides are 0 where it broadcasts */
    bool mask_is_per_query; /* one element stands for all keys */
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
    size_t n_tiles, key_tile_length, tile_length, tiles_offset;
} AttendPlan;

/* In `prepare`: picks the algorithm and reserves its scratch, which is linear in the tokens. */
TENON_MUST_USE TenonStatus attend_plan(TenonCall *call, AttendPlan *plan);

/* In `run`: writes the outputs. Counts and starts must lie between 0 and the number of keys. */
TENON_MUST_USE TenonStatus attend_compute(TenonCall *call);
