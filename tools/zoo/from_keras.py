"""Keras networks with seeded weights, in each form that TensorFlow's converter gives to TFLite.

A model is named keras_NETWORK_FORM.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from tools.zoo.cache import RECIPES

FORMS = ("float", "fp16", "hybrid", "int8", "16x8")
N_TOKENS = 50

Network = Callable[[], keras.Model]


def examples(model: keras.Model, n: int, seed: int) -> Any:
    rng, shape = np.random.default_rng(seed), (n, *model.input_shape[1:])
    if model.inputs[0].dtype == "int32":
        return rng.integers(0, N_TOKENS, shape, np.int32)
    return rng.standard_normal(shape, np.float32)


@functools.cache
def build(network: Network) -> keras.Model:
    """Give a network biases and batch statistics, so that its activations do not die out."""
    keras.utils.set_random_seed(0)
    model, rng = network(), np.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("bias", "beta"):
            # Many units that are mostly on keep a deep network from amplifying its rounding.
            weight.assign(rng.normal(weight.name == "beta", 0.2, weight.shape))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(examples(model, 4, seed=1), training=True)
    return model


def convert(network: Network, form: str, path: Path) -> None:
    model = build(network)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "fp16":
        converter.target_spec.supported_types = [tf.float16]
    if form in ("int8", "16x8"):
        converter.representative_dataset = lambda: ([examples(model, 1, i)] for i in range(4))
    if form == "int8" and model.inputs[0].dtype == "float32":
        converter.inference_input_type = converter.inference_output_type = tf.int8
    if form == "16x8":
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, sets.TFLITE_BUILTINS]
    path.write_bytes(converter.convert())


def network(function: Network) -> Network:
    for form in FORMS:
        RECIPES[f"keras_{function.__name__}_{form}"] = functools.partial(convert, function, form)
    return function


CLASSIFIER = {"weights": None, "classifier_activation": None}


@network
def mobilenetv2() -> keras.Model:
    return keras.applications.MobileNetV2(**CLASSIFIER)


@network
def mobilenetv3() -> keras.Model:
    return keras.applications.MobileNetV3Small(
        (96, 96, 3), include_preprocessing=False, **CLASSIFIER
    )


@network
def efficientnet() -> keras.Model:
    return keras.applications.EfficientNetB0(input_shape=(96, 96, 3), **CLASSIFIER)


@network
def convnext() -> keras.Model:
    """The real one's blocks, but few and narrow."""
    x = image = keras.Input((32, 32, 3))
    for width in (24, 48):
        x = layers.LayerNormalization()(layers.Conv2D(width, 2, strides=2)(x))
        y = layers.LayerNormalization()(layers.Conv2D(width, 7, padding="same", groups=width)(x))
        x += layers.Dense(width)(layers.Dense(4 * width, activation="gelu")(y))
    return keras.Model(image, layers.Dense(10)(layers.GlobalAveragePooling2D()(x)))


@network
def unet() -> keras.Model:
    def block(x: Any, width: int, dilation: int = 1) -> Any:
        x = layers.Conv2D(width, 3, padding="same", dilation_rate=dilation)(x)
        x = layers.ReLU()(layers.BatchNormalization()(x))
        return layers.SeparableConv2D(width, 3, padding="same", activation="relu")(x)

    x = image = keras.Input((64, 64, 3))
    skips = []
    for width in (16, 32, 64):
        skips.append(block(x, width))
        x = layers.MaxPooling2D()(skips[-1])
    x = block(x, 128, dilation=2)
    for enlarge in (
        layers.Conv2DTranspose(64, 3, strides=2, padding="same"),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.UpSampling2D(),
    ):
        skip = skips.pop()
        x = block(layers.Concatenate()([enlarge(x), skip]), skip.shape[-1])
    return keras.Model(image, layers.Conv2D(4, 1, activation="softmax")(x))


@network
def transformer() -> keras.Model:
    tokens = keras.Input((24,), dtype="int32")
    places = np.sin(np.outer(np.arange(24), 0.8 ** np.arange(64)), dtype=np.float32)
    x = layers.Embedding(N_TOKENS, 64, embeddings_initializer="normal")(tokens) * 20 + places
    for is_causal in (False, True):
        x += layers.MultiHeadAttention(4, 16)(x, x, use_causal_mask=is_causal)
        x = layers.LayerNormalization()(x)
        x += layers.Dense(64)(layers.Dense(128, activation="gelu")(x))
        x = layers.LayerNormalization()(x)
    return keras.Model(tokens, layers.Dense(N_TOKENS)(x))


@network
def audio() -> keras.Model:
    def log_spectrum(x: Any) -> Any:
        return ops.log(tf.abs(tf.signal.stft(x, frame_length=200, frame_step=80)) + 1)

    samples = keras.Input((4000,))
    x = layers.Lambda(log_spectrum, output_shape=(48, 129))(samples)
    x = layers.Conv1D(32, 5, strides=2, activation="relu")(x)
    x = layers.Conv1D(32, 3, padding="causal", dilation_rate=2, activation="elu")(x)
    x = layers.SeparableConv1D(24, 3, activation="swish")(layers.MaxPooling1D()(x))
    x = layers.Conv1DTranspose(16, 3, strides=2)(layers.LeakyReLU()(x))
    return keras.Model(samples, layers.Dense(100)(layers.GlobalMaxPooling1D()(x)))


@network
def recurrent() -> keras.Model:
    tokens = keras.Input((12,), batch_size=1, dtype="int32")
    x = layers.Embedding(N_TOKENS, 16, embeddings_initializer="normal")(tokens) * 20
    x = layers.Bidirectional(layers.LSTM(24, return_sequences=True))(x)
    x = layers.GRU(24, return_sequences=True)(x)
    x = layers.SimpleRNN(24, return_sequences=True)(x)
    return keras.Model(tokens, layers.Dense(10)(layers.LSTM(32)(x)))
