"""The linear models and SVMs of ai.onnx.ml."""

from statistics import NormalDist

import numpy as np
import pytest
from arrays import normal, strings
from harness import (
    ISAS,
    assert_same,
    check,
    run_reference,
    run_tenon,
)
from ml_models import FEATURE_TYPES, TRANSFORMS, floats, labels, ml_model


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("n_features", [1, 3, 4, 8, 15, 16, 17, 46])
def test_vector_kernels_match_numpy_at_every_tail(rng, isa, n_features):
    x, vectors = normal(rng, 5, n_features), normal(rng, 3, n_features)
    model = ml_model("LinearRegressor", x, coefficients=vectors.ravel(), targets=3)
    assert_same(run_tenon(*model, isa=isa), [x @ vectors.T])

    attrs = {"kernel_type": "RBF", "kernel_params": [0.03125, 0, 0], "coefficients": [1.0] * 3}
    model = ml_model(
        "SVMRegressor", x, support_vectors=vectors.ravel(), n_supports=3, rho=[0.0], **attrs
    )
    expected = np.exp(-((x[:, None] - vectors) ** 2).sum(2) / 32).sum(1, keepdims=True)
    assert_same(run_tenon(*model, isa=isa), [expected])


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("kind", "n_classes"), [(int, 2), (str, 5)])
def test_linear_classifier_matches_onnxruntime(rng, transform, kind, n_classes):
    attrs = {"coefficients": normal(rng, n_classes * 6), "intercepts": normal(rng, n_classes)}
    attrs |= labels(kind, n_classes)
    check(*ml_model("LinearClassifier", normal(rng, 300, 6), post_transform=transform, **attrs))


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
@pytest.mark.parametrize(("kind", "n_classes"), [(int, 1), (str, 1), (int, 2), (str, 2)])
def test_linear_classifier_with_one_row_matches_onnxruntime(rng, dtype, kind, n_classes):
    x = rng.integers(-5, 5, (9, 2)).astype(dtype)
    attrs = {"coefficients": [0.5, -1], "intercepts": [0.25], **labels(kind, n_classes)}
    check(*ml_model("LinearClassifier", x, **attrs))


def test_one_row_is_a_margin_under_a_logistic_transform(rng):
    attrs = {"coefficients": [0.5, -1], "intercepts": [0.25], **labels(int, 2)}
    model = ml_model("LinearClassifier", normal(rng, 9, 2), post_transform="LOGISTIC", **attrs)
    check(*model, oracle=run_reference)


def transformed(scores, transform):
    n = scores.shape[1]
    attrs = {"coefficients": np.eye(n).ravel(), "targets": n, "post_transform": transform}
    return run_tenon(*ml_model("LinearRegressor", scores, **attrs))


def test_probit_is_the_normal_quantile():
    p = floats(1e-30, 1e-6, 0.02, 0.3, 0.5, 0.51, 0.9, 0.999999)
    expected = floats(*map(NormalDist().inv_cdf, p.tolist()), -np.inf, np.inf, np.nan)
    actual = transformed(floats(*p, 0, 1, 1.5)[:, None], "PROBIT")
    assert_same(actual, [expected[:, None]], rtol=1e-6, atol=1e-12)


def test_softmax_zero_keeps_zeros_and_does_not_overflow():
    scores = floats([0, 1000, 1000], [-1000, 0, 0], [0, 0, 0])
    expected = floats([0, 0.5, 0.5], [1, 0, 0], [1 / 3] * 3)
    assert_same(transformed(scores, "SOFTMAX_ZERO"), [expected])


@pytest.mark.parametrize(("shape", "n_rows"), [((3,), 1), ((0, 3), 0)])
def test_a_vector_is_one_row_and_no_rows_give_none(shape, n_rows):
    attrs = {"coefficients": [0.0] * 3 + [1.0] * 3, **labels(str, 2)}
    model = ml_model("LinearClassifier", np.ones(shape, np.float32), dynamic=True, **attrs)
    assert_same(run_tenon(*model), [strings("class 1")[:n_rows], floats([0, 3])[:n_rows]])


def svm_attrs(rng, kernel, n_vectors, n_classes):
    return {
        "kernel_type": kernel,
        "kernel_params": [0.25, 0.5, 3],
        "support_vectors": normal(rng, n_vectors * 4),
        "coefficients": normal(rng, n_vectors * (n_classes - 1)),
        "rho": normal(rng, n_classes * (n_classes - 1) // 2),
    }


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor_matches_onnxruntime(rng, kernel, one_class):
    attrs = svm_attrs(rng, kernel, 7, 2)
    check(
        *ml_model("SVMRegressor", normal(rng, 200, 4), n_supports=7, one_class=one_class, **attrs)
    )


@pytest.mark.parametrize("kernel", ["POLY", "RBF"])
@pytest.mark.parametrize(("kind", "counts"), [(int, [2, 3]), (str, [1, 4, 2, 3])])
@pytest.mark.parametrize("has_probabilities", [False, True])
def test_svm_classifier_matches_onnxruntime(rng, kernel, kind, counts, has_probabilities):
    attrs = svm_attrs(rng, kernel, sum(counts), len(counts)) | labels(kind, len(counts))
    if has_probabilities:
        attrs["prob_a"], attrs["prob_b"] = normal(rng, 2, len(attrs["rho"]))
    check(*ml_model("SVMClassifier", normal(rng, 40, 4), vectors_per_class=counts, **attrs))


def test_svms_without_support_vectors_match_onnxruntime(rng):
    x, attrs = normal(rng, 9, 4), {"rho": [0.5], "kernel_params": [0.0, 0, 0]}
    check(*ml_model("SVMRegressor", x, coefficients=normal(rng, 4), **attrs))
    check(*ml_model("SVMClassifier", x, coefficients=normal(rng, 12), **labels(int, 3), **attrs))
