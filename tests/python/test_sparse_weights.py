"""Weights that are mostly zeros. An infinite input shows whether the zeros were skipped."""

import numpy as np
import pytest
from cases import write_case
from harness import BUILD, ISAS, assert_same, run_onnxruntime, run_tenon, tenon, text_model

K, N = 400, 331


def check(model, feeds, isa=None):
    assert_same(run_tenon(model, feeds, isa=isa), run_onnxruntime(model, feeds), atol=1e-4)


def weights(share, *shape):
    rng = np.random.default_rng(0)
    return np.float32(rng.standard_normal(shape) * (rng.random(shape) < share))


def skips_zeros(model, shape, *args, axis=-1):
    x = weights(1, *shape)
    np.moveaxis(x, axis, 0)[3] = np.inf
    return not np.isnan(run_tenon(model, [x], *args)[0]).any()


def product(share):
    return text_model(f"(float[m,{K}] x) => (y) {{ y = MatMul(x, w) }}", w=weights(share, K, N))


@pytest.mark.parametrize(
    ("share", "m", "skips"),
    [
        (0, 1, True),
        (0.05, 1, True),
        (0.2, 1, False),
        (0.2, 64, True),
        (0.45, 64, False),
        (0.7, 9, False),
    ],
)
def test_the_share_of_zeros_and_the_rows_decide(share, m, skips):
    model = product(share)
    check(model, [weights(1, m, K)])
    assert skips_zeros(model, (m, K)) == skips


def test_the_rewrite_can_be_switched_off():
    assert not skips_zeros(product(0.05), (64, K), "--set", "disable=allow_sparse")


def test_a_weight_that_is_nan_is_no_zero():
    w = weights(0.05, K, N)
    w[7, 9] = np.nan
    check(text_model(f"(float[64,{K}] x) => (y) {{ y = MatMul(x, w) }}", w=w), [weights(1, 64, K)])


def gemm(m):
    text = f"""(float[{m},{K}] x, float[{m},{N}] r) => (y) {{
        g = Gemm<transB=1, alpha=0.5>(x, w, b)  a = Add(g, r)  c = Relu(a)  y = Tanh(c) }}"""
    model = text_model(text, w=weights(0.05, N, K), b=weights(1, N))
    return model, [weights(1, m, K), weights(1, m, N)]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("m", [1, 5, 77])
def test_all_that_folds_into_a_product_still_applies(m, isa):
    check(*gemm(m), isa=isa)


def convolution():
    text = f"""(float[2,{K},5,7] x) => (y) {{
        c = Conv(x, w, b)  d = Conv(x, v)  y = Concat<axis=1>(c, d) }}"""
    w, v = weights(0.1, N, K, 1, 1), weights(0.2, 120, K, 1, 1)
    return text_model(text, w=w, v=v, b=weights(1, N)), [weights(1, 2, K, 5, 7)]


def test_pointwise_convolutions_skip_zeros():
    model, feeds = convolution()
    check(model, feeds)
    assert skips_zeros(model, feeds[0].shape, axis=1)


def test_sparse_products_keep_the_contract_of_plugins(tmp_path):
    for i, (model, feeds) in enumerate([gemm(1), gemm(70), convolution()]):
        write_case(tmp_path / f"case{i}", model, [(feeds, run_onnxruntime(model, feeds))])
    report = tenon(
        "conform", tmp_path, "--plugin", BUILD / "std_ops.so", "--filter", "*case*", "--atol", 1e-4
    )
    assert " passed, 0 failed" in report.stdout
