/* What can be wrong with a descriptor that Tenon loads all the same. */
#include "conform/checks.h"

#define KNOWN_TRAITS (2 * TENON_PARTIAL_INPUTS - 1)

static const char *fault_of_ports(const Probe *probe)
{
    const TenonPort *first = probe->inputs->len ? probe->inputs->pdata[0] : NULL;
    uint32_t traits = probe->op.traits;

    if (!first && (traits & (TENON_IN_PLACE | TENON_ELEMENTWISE)))
        return "its traits speak of an input, but it has none";
    if (probe->op.span && !(first && tenon_dtype_in(TENON_F32, first->dtypes)))
        return "it has a `span`, but its first input cannot be float32";
    for (guint i = 0; i < probe->inputs->len; i++) {
        uint32_t flags = port_flags(probe->inputs, i);

        if ((flags & TENON_PORT_SHAPE) && (flags & (TENON_PORT_VALUE | TENON_PORT_PACKED)))
            return "an input is marked `shape`, which says that nothing reads its elements, and "
                   "also `value` or `packed`";
        if ((flags & TENON_PORT_PACKED) && probe->real->run && !probe->real->create &&
            !probe->real->prepare)
            return "an input is `packed`, but there is no `create` or `prepare` to ask for a pack";
    }
    return NULL;
}

static const char *fault_of(const Probe *probe)
{
    const TenonOp *op = &probe->op;

    if (strpbrk(op->name, ": \t\n"))
        return "its name holds a colon or a space; the domain has a field of its own";
    if (op->since < 0 || op->until < 0 || (op->until > 0 && op->until < op->since))
        return "there is no opset from `since` to `until`";
    if (op->dtypes & ~TENON_ANY_DTYPE)
        return "`dtypes` holds what is no element type; make it with TENON_DTYPES()";
    if (op->traits & ~KNOWN_TRAITS)
        return "`traits` holds an unknown bit";
    if ((op->traits & TENON_VIEW) && op->run)
        return "it is a view, so its `run` is never called";
    if (op->run && !op->infer && (op->traits & (TENON_IN_PLACE | TENON_ELEMENTWISE)))
        return "its traits need the output's shape, but it has no `infer`";
    if (op->destroy && !probe->real->create)
        return "it has `destroy`, but no `create`";
    return fault_of_ports(probe);
}

TenonStatus check_descriptor(const Cli *cli, const Probe *probe)
{
    const char *fault = fault_of(probe);

    return fault ? tenon_fail(cli->runtime, TENON_PLUGIN_ERROR, "%s", fault) : TENON_OK;
}
