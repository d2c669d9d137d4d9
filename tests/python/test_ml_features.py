"""The operators of ai.onnx.ml that prepare features: preprocessors, encoders and maps."""

import numpy as np
import pytest
from arrays import normal, strings
from harness import (
    assert_same,
    check,
    run_onnxruntime,
    run_tenon,
)
from ml_models import FEATURE_TYPES, floats, labels, map_model, ml_model, run_with_maps, tensor


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
@pytest.mark.parametrize("shape", [(4,), (5000, 4), (0, 4)])
def test_preprocessors_match_numpy(rng, dtype, shape):
    x = rng.integers(-3, 4, shape).astype(dtype)
    offset, scale = normal(rng, 4), normal(rng, 4)
    imputed = np.arange(10, 14)
    if x.dtype.kind == "f":
        imputer = {"imputed_value_floats": floats(*imputed), "replaced_value_float": 2.0}
    else:
        imputer = {"imputed_value_int64s": imputed, "replaced_value_int64": 2}
    for name, attrs, expected in [
        ("Binarizer", {"threshold": 1.0}, (x > 1).astype(dtype)),
        ("Imputer", imputer, np.where(x == 2, imputed, x).astype(dtype)),
        ("Scaler", {"offset": offset, "scale": scale}, np.float32((x - offset) * scale)),
    ]:
        assert_same(run_tenon(*ml_model(name, x, dynamic=True, **attrs)), [expected])


def test_one_value_serves_every_feature():
    x = floats([1, np.nan, 3], [np.nan, 5, 6])
    check(*ml_model("Imputer", x, imputed_value_floats=[9.0], replaced_value_float=np.nan))
    check(*ml_model("Scaler", x, offset=[1.0], scale=[2.0]))


def test_imputer_keeps_large_integers():
    x = np.array([[2**62 + 1, 2**62]])
    check(*ml_model("Imputer", x, imputed_value_int64s=[2**61 + 1], replaced_value_int64=2**62))


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_normalizer_matches_onnxruntime(norm, dtype):
    x = np.array([[1, -3, 2], [-1, -2, -4], [0, 0, 0], [0, -1, -2]], dtype)
    check(*ml_model("Normalizer", x, norm=norm))


@pytest.mark.parametrize("dtype", [*FEATURE_TYPES, str])
@pytest.mark.parametrize("shape", [(5,), (2, 3, 5)])
def test_feature_extractor_matches_onnxruntime(rng, dtype, shape):
    x = rng.integers(0, 99, shape).astype(dtype)
    x = x.astype(object) if dtype is str else x
    check(*ml_model("ArrayFeatureExtractor", x, np.array([[4, 0], [0, 2]])))


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
def test_feature_vectorizer_cuts_and_pads_like_onnxruntime(rng, dtype):
    parts = [rng.integers(1, 9, shape).astype(dtype) for shape in [(2, 3), (2, 1), (2, 2, 2)]]
    check(*ml_model("FeatureVectorizer", *parts, inputdimensions=[2, 3, 4]))
    check(*ml_model("FeatureVectorizer", parts[0][0], inputdimensions=[3]))


# Encoders and maps

WORDS = ["b", "", "ab", "a", "aa", "ü"]
SAMPLES = {
    "strings": (WORDS, strings(*WORDS, "c", "abc")),
    "int64s": ([5, -1, 2**62, 0, 2**62 + 1, 7], np.array([7, 2**62 + 1, 3, -1, 5, 0, -9])),
    "floats": ([1.5, -2.0, 0.0, 3.0, np.inf, np.nan], floats(-0.0, 3, 1.5, 9, np.inf, -np.nan)),
}


@pytest.mark.parametrize("keys", SAMPLES)
@pytest.mark.parametrize("values", SAMPLES)
def test_label_encoder_matches_onnxruntime(keys, values):
    attrs = {f"keys_{keys}": SAMPLES[keys][0], f"values_{values}": SAMPLES[values][0]}
    attrs[f"default_{values[:-1]}"] = SAMPLES[values][0][0]
    check(*ml_model("LabelEncoder", SAMPLES[keys][1], opset=4, **attrs))


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float64])
def test_label_encoder_takes_tensors_and_the_last_of_equal_keys(dtype):
    attrs = {"keys_tensor": tensor([1, 2, 1], dtype), "values_tensor": tensor([7, 8, 9], dtype)}
    x = np.array([[1, 2], [3, 1]], dtype)
    usual = 0 if dtype is np.float64 else -1
    for default, absent in [(None, usual), (tensor([5], dtype), 5)]:
        model = ml_model("LabelEncoder", x, opset=4, default_tensor=default, **attrs)
        assert_same(run_tenon(*model), [np.array([[9, 8], [absent, 9]], dtype)])


@pytest.mark.parametrize("x", [SAMPLES["strings"][1], np.array([[3, 0, 5], [-1, 6, 99]])])
def test_two_way_encoders_match_onnxruntime(x):
    check(*ml_model("LabelEncoder", x, classes_strings=WORDS))
    check(*ml_model("CategoryMapper", x, cats_strings=WORDS, cats_int64s=[3, 9, 5, -1, 0, 1]))


def test_every_key_of_a_large_vocabulary_is_found(rng):
    keys = rng.permutation(6001) * 2
    x = np.arange(-1, 12003)
    positions = np.where(
        (x % 2 == 0) & (x <= 12000), np.argsort(keys)[np.clip(x // 2, 0, 6000)], -1
    )
    model = ml_model("LabelEncoder", x, opset=2, keys_int64s=keys, values_int64s=range(6001))
    assert_same(run_tenon(*model), [positions])


def test_one_hot_encoder_matches_onnxruntime():
    check(*ml_model("OneHotEncoder", strings(["a", "x"], ["", "ü"]), cats_strings=WORDS))
    for dtype in [np.float32, np.float64, np.int64]:
        x = np.array([[4, -1.5], [2.7, 9]]).astype(dtype)
        check(*ml_model("OneHotEncoder", x, cats_int64s=[2, 4, -1]))


def test_nan_is_in_no_category():
    model = ml_model("OneHotEncoder", floats(np.nan, 1e30, 0), cats_int64s=[0])
    assert_same(run_tenon(*model), [floats([0], [0], [1])])


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize("shape", [(3,), (4, 3), (0, 3)])
def test_zip_map_matches_onnxruntime(rng, kind, shape):
    model = ml_model("ZipMap", normal(rng, *shape), **labels(kind, 3, "classlabels_int64s"))
    assert run_with_maps(*model) == run_onnxruntime(*model)


@pytest.mark.parametrize(
    ("mapping", "vocabulary", "expected"),
    [
        ({"a": 4, "c": 8}, {"string_vocabulary": list("acbz")}, np.array([[4, 8, 0, 0]])),
        ({"z": 1.5, "new": 2.0}, {"string_vocabulary": list("az")}, floats([0, 1.5])),
        ({7: "x", 2: "y"}, {"int64_vocabulary": [2, 3, 7]}, strings(["y", "", "x"])),
    ],
)
def test_dict_vectorizer_puts_each_value_in_its_column(mapping, vocabulary, expected):
    assert_same(run_with_maps(*map_model("DictVectorizer", mapping, **vocabulary)), [expected])


@pytest.mark.parametrize("mapping", [{3: -1.75, 0: 20.0}, {3: "-1.75", 0: "20"}])
@pytest.mark.parametrize("cast_to", ["TO_FLOAT", "TO_STRING", "TO_INT64"])
@pytest.mark.parametrize("map_form", ["DENSE", "SPARSE"])
def test_cast_map_orders_values_by_key(mapping, cast_to, map_form):
    texts = ["20", "-1.75"] if isinstance(mapping[0], str) else ["20.000000", "-1.750000"]
    first, last, zero = {
        "TO_FLOAT": floats(20, -1.75, 0),
        "TO_STRING": strings(*texts, "0.f"),
        "TO_INT64": np.array([20, -1, 0]),
    }[cast_to]
    row = [first, last] if map_form == "DENSE" else [first, zero, zero, last, zero]
    model = map_model("CastMap", mapping, cast_to=cast_to, map_form=map_form, max_map=5)
    assert_same(run_with_maps(*model), [np.array([row])])
