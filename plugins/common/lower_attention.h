/* Shorthand for lowering the many forms of attention to the two kernels that std_ops has for them.
 *
 * Queries, keys and values are each [batch, heads, tokens, size] or [batch, tokens, heads * size];
 * a number of heads may be 0 for the former. Axis -2 counts the tokens in either. What is
 * optional below may be NULL. */
#pragma once

#include "common/lower.h"

/* Numbered as qk_matmul_output_mode is. */
typedef enum { STAGE_SCALED, STAGE_CAPPED, STAGE_MASKED, STAGE_NORMALISED } ScoresStage;

/* y = softmax(soft_cap(scale query key^T) + mask) value, laid out like the query. A query that sees
 * no key yields zeros. */
typedef struct {
    TenonOperand *query, *key, *value;
    /* Optional. Broadcasts to [batch, heads, queries, keys]: a bias, or true for what counts. */
    TenonOperand *mask;
    /* Optional, int64 [batch] or [1]. Later keys are padding, and do not affect y. */
    TenonOperand *key_counts;
    /* Optional, likewise. Makes it causal: query i sees the keys up to starts + i. */
    TenonOperand *starts;
    /* Optional, [heads]. A score that joins each softmax but has no value. */
    TenonOperand *sinks;
    int64_t n_heads, n_kv_heads;
    int64_t window; /* if positive, a causal query sees only the last so many of its keys */
    bool pads_mask; /* the mask's last dim does not broadcast, and the keys beyond it are hidden */
    bool has_scale; /* else it is 1 / sqrt(size) */
    float scale, soft_cap;
    bool has_scores;      /* output 1: [batch, heads, queries, keys] */
    int64_t scores_stage; /* a ScoresStage */
} Attend;

/* Adds a tenon::Attend. */
TenonNode *lower_attend(TenonGraph *patch, const Attend *attend);

/* Adds a tenon::AppendTokens: the optional @past and then @tokens, as [batch, heads, tokens, size].
 * The optional int64 @starts say how many of each batch's past tokens to keep; zeros fill the room
 * that this leaves. The optional @length caps the cache's growth. */
TenonOperand *lower_append_tokens(TenonGraph *patch, TenonOperand *tokens, int64_t n_heads,
                                  TenonOperand *past, TenonOperand *starts, TenonOperand *length);
