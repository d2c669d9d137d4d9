/* Running a model: a session, and its frame for each of the model's graphs. */
#pragma once

#include "model.h"
#include "plan.h"

/* Plans that a frame remembers; the least recently used gives way. */
#define MAX_PLANS 8

struct Frame {
    TenonSession *session;
    const Program *program;
    const TenonValue **given; /* for the caller to fill: inputs, then captures */
    Plan *plans[MAX_PLANS];   /* the latest first */
    TenonOwner *arena;        /* one for all plans, since only one runs at a time */
    Value *outputs;
    void **states; /* for each step: see tenon_session_state() */
    Region *state_memory;
};

struct TenonSession {
    TenonModel *model;
    Frame **frames; /* by program number, each made when first needed */
    Value *inputs;
    bool has_outputs;
    bool reuses_memory;
    atomic_bool is_running, is_cancelled;
    TenonObserver observer;
    void *observer_context;
};

/* frame.c */

Frame *frame_for(TenonSession *session, const Program *program);
void frame_free(Frame *frame);

/* Makes plans[0] the plan for the shapes in frame->given. */
TenonStatus frame_plan(Frame *frame);

/* Runs on frame->given, which may be the frame's own former outputs, and sets frame->outputs. */
TenonStatus frame_run(Frame *frame);

/* Like value_borrow(), but copies data that lies in the frame's arena, which a run overwrites. */
TenonStatus frame_hold(const Frame *frame, Value *value, const TenonValue *source);

/* Fails unless @value has the type that @input has, and a shape that it allows. */
TenonStatus check_input(const Operand *input, const TenonValue *value);

/* For the host table. */
void *call_session_state(TenonCall *call, size_t n_bytes);
TenonStatus call_check_cancelled(const TenonCall *call);
