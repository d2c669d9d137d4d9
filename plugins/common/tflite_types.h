/* What the TFLite loader and TFLite's operators both need of the schema. */
#pragma once

typedef enum { ACT_NONE, ACT_RELU, ACT_RELU_N1_TO_1, ACT_RELU6, ACT_TANH } Activation;
