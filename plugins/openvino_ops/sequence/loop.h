/* What Loop and TensorIterator share: loop.c reads and infers the node, and the others replace it.
 */
#pragma once

#include <tenon/plugin.h>

enum { LOOP_TRIP_COUNT, LOOP_CONDITION };

/* An entry of a port map, in the order in which the attributes list it. */
typedef struct {
    int64_t external, internal;
    int64_t axis, start, end, stride, part_size;
} PortRule;

typedef enum { FEED_NONE, FEED_INVARIANT, FEED_SLICED, FEED_CARRIED, FEED_TURN } FeedKind;

/* Where one of the body's inputs comes from. */
typedef struct {
    FeedKind kind;
    PortRule rule;
    size_t result; /* FEED_CARRIED: the body's output that comes back */
} Feed;

/* A node's attributes, checked. */
typedef struct {
    const TenonGraph *body;
    bool is_loop;       /* else a TensorIterator */
    bool has_slices;    /* among its feeds */
    int64_t condition;  /* the body's output, or -1 */
    Feed *feeds;        /* one for each of the body's inputs */
    PortRule *gathered; /* one for each of the node's outputs */
} Ports;

/* Whether the node becomes a Scan, whose carried values keep their shapes. */
static inline bool ports_make_scan(const Ports *ports)
{
    return !ports->is_loop && ports->has_slices;
}

/* The carried input that the node's output @index is the last value of, or NULL. */
const Feed *ports_carrier(const Ports *ports, size_t index);

/* Builds the node's replacement. Fails with OUT_OF_MEMORY, or for an axis that cannot be used. */
TENON_MUST_USE TenonStatus loop_lower(TenonCall *call, TenonGraph *patch, const Ports *ports);

/* Likewise, as one standard RNN, GRU or LSTM. Declines unless the node steps such a cell. */
TENON_MUST_USE TenonStatus loop_lower_cell(TenonCall *call, TenonGraph *patch, const Ports *ports);

/* The parts that @rule takes of @x. In the place of its axis stand the turns, then a part's own. */
TenonOperand *parts_cut(TenonGraph *patch, const PortRule *rule, TenonOperand *x);

/* Concatenates the parts, of type @part, that @stack has along its first axis. */
TENON_MUST_USE TenonStatus parts_join(const TenonCall *call, TenonGraph *patch,
                                      const PortRule *rule, const TenonTensor *part,
                                      TenonOperand **stack);
