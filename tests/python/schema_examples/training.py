"""Chance, with distributions that have one outcome; and training."""

import numpy as np
from schema_cases import Several

from .registry import add, first_input

add("Bernoulli", X=[0, 1, 1], seed=1, expect=first_input)
add("Multinomial", X=[[-999, 0], [0, -999]], seed=1, expect=[[[1], [0]]])
add("RandomNormal", shape=[2], mean=3, scale=0, seed=1, expect=[[3, 3]])
add("RandomNormalLike", X=(2,), mean=3, scale=0, seed=1, expect=[[3, 3]])
add("RandomUniform", shape=[2], low=3, high=3, seed=1, expect=[[3, 3]])
add("RandomUniformLike", X=(2,), low=3, high=3, seed=1, expect=[[3, 3]])
add(
    "Dropout",
    ratio=0.5,
    training_mode=0,
    is_test=1,
    seed=1,
    expect=lambda case, x, *_: [x, np.ones_like(x)],
)
add("NegativeLogLikelihoodLoss", target=[2, 0], weight=(3,), ignore_index=1)
add("SoftmaxCrossEntropyLoss", labels=[2, 0], weights=(3,), ignore_index=1)
add("Adagrad", R=0.5, T=1, n_outputs=2)
add("Adam", R=0.5, T=1, inputs=Several([(2, 3)] * 4), n_outputs=3)
add(
    "Momentum", R=0.5, T=1, alpha=0.5, beta=0.25, mode="standard", norm_coefficient=0.5, n_outputs=2
)
