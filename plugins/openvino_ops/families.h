/* The folders of openvino_ops. Each has a family.c that adds its operators and rules. */
#pragma once

#include <tenon/plugin.h>

/* Starts the descriptor of the IR layer @type. */
#define OPENVINO_OP(type) TENON_OP_INIT, .domain = "openvino", .name = (type)

#define FOR_EACH_FAMILY(X) X(detection) X(sequence) X(standard) X(tensor)

#define DECLARE_FAMILY(name)                                                                       \
    TENON_MUST_USE TenonStatus openvino_##name##_register(TenonPlugin *plugin);
FOR_EACH_FAMILY(DECLARE_FAMILY)
