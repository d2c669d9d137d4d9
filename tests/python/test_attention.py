"""Attention, FlexAttention, RotaryEmbedding, LinearAttention and CausalConvWithState."""

import ml_dtypes
import numpy as np
import pytest
from arrays import normal
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_onnxruntime,
    run_reference,
    run_tenon,
    text_model,
)


def zeros(*shape):
    return np.zeros(shape, np.float32)


def qkv(rng, n_queries, n_keys, heads=(4, 2), sizes=(8, 5), dtype=np.float32):
    """Two batches in the layout of rank 4."""
    return [
        normal(rng, 2, heads[0], n_queries, sizes[0], dtype=dtype),
        normal(rng, 2, heads[1], n_keys, sizes[0], dtype=dtype),
        normal(rng, 2, heads[1], n_keys, sizes[1], dtype=dtype),
    ]


def side_by_side(x):
    return x.transpose(0, 2, 1, 3).reshape(x.shape[0], x.shape[2], -1)


# Few queries go one by one and many in blocks, so most tests try both.
both_paths = pytest.mark.parametrize("n_queries", [3, 53])


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("n_queries", "n_keys", "sizes"),
    [(1, 300, (64, 64)), (7, 1, (3, 70)), (8, 128, (32, 32)), (100, 257, (17, 65))],
)
def test_attention_agrees_across_blocks_and_tiles(rng, isa, n_queries, n_keys, sizes):
    inputs = qkv(rng, n_queries, n_keys, sizes=sizes)
    check(*node_model("Attention", inputs, opset=23), isa=isa)


@pytest.mark.parametrize("rank", [3, 4])
@pytest.mark.parametrize(("n_past", "n_new"), [(0, 150), (5, 1), (120, 60)])
def test_causal_attention_continues_from_its_past(rng, rank, n_past, n_new):
    new = qkv(rng, n_new, n_new)
    _, *past = qkv(rng, 0, n_past)
    attrs = {"q_num_heads": 4, "kv_num_heads": 2} if rank == 3 else {}
    inputs = [*(map(side_by_side, new) if rank == 3 else new), None, *past]
    model = node_model(
        "Attention", inputs, opset=23, n_outputs=3, dynamic=True, is_causal=1, **attrs
    )
    check(*model, oracle=run_reference)


@both_paths
@pytest.mark.parametrize("dtype", [bool, np.float32, np.int32])
@pytest.mark.parametrize("shape", ["k", "qk", "hqk", "b11k", "b1qk"])
def test_masks_broadcast(rng, n_queries, dtype, shape):
    dims = {"b": 2, "h": 4, "q": n_queries, "k": 140, "1": 1}
    mask = rng.integers(0, 3, [dims[letter] for letter in shape]).astype(dtype)
    model = node_model("Attention", [*qkv(rng, n_queries, 140), mask], opset=23, softcap=2.0)
    check(*model, oracle=run_reference)


@both_paths
def test_a_mask_of_one_column_broadcasts_in_opset_23(rng, n_queries):
    inputs = qkv(rng, n_queries, 9)
    is_kept = np.arange(n_queries)[:, None] != 1
    (unmasked,) = run_onnxruntime(*node_model("Attention", inputs, opset=23))
    for mask in (is_kept, np.where(is_kept, 2, -np.inf).astype(np.float32)):
        actual = run_tenon(*node_model("Attention", [*inputs, mask], opset=23))
        assert_same(actual, [unmasked * is_kept])


@both_paths
def test_padding_never_reaches_the_result(rng, n_queries):
    q, k, v = qkv(rng, n_queries, 300)
    mask, rest = normal(rng, n_queries, 200), [None, None, np.array([130, 7])]
    # The reference adds the padding to the mask in place, so that needs its batch axis.
    per_batch = np.tile(mask, (2, 1, 1, 1))
    expected = run_reference(*node_model("Attention", [q, k, v, per_batch, *rest], opset=24))
    for x in (k, v):
        x[0, :, 130:] = x[1, :, 7:] = np.nan
    assert_same(run_tenon(*node_model("Attention", [q, k, v, mask, *rest], opset=24)), expected)


@both_paths
@pytest.mark.parametrize("n_keys", [0, 20])
def test_a_query_that_sees_no_key_yields_zeros(rng, n_queries, n_keys):
    inputs = [*qkv(rng, n_queries, n_keys), np.zeros(n_keys, bool)]
    actual = run_tenon(*node_model("Attention", inputs, opset=23))
    assert_same(actual, [zeros(2, 4, n_queries, 5)])


def test_no_queries_still_give_a_present(rng):
    q, k, v = qkv(rng, 0, 3)
    actual = run_tenon(*node_model("Attention", [q, k, v], opset=23, n_outputs=3))
    assert_same(actual, [zeros(2, 4, 0, 5), k, v])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", range(4))
def test_scores_show_the_stage_that_is_asked_for(rng, dtype, mode):
    inputs = [*qkv(rng, 9, 20, dtype=dtype), normal(rng, 9, 20, dtype=dtype)]
    attrs = {"opset": 23, "n_outputs": 4, "is_causal": 1, "qk_matmul_output_mode": mode}
    model = node_model("Attention", inputs, softcap=1.5, **attrs)
    expected = run_reference(*model)
    if mode == 0:  # The reference caps these, although the specification does not.
        expected[3] = run_reference(*node_model("Attention", inputs, **attrs))[3]
    tolerance = 1e-5 if dtype == np.float32 else 1e-12
    assert_same(run_tenon(*model), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("qk_type", "v_type", "tolerance"),
    [
        (np.float16, np.float16, 1e-3),
        (ml_dtypes.bfloat16, np.float32, 1e-2),
        (np.float32, np.float64, 1e-5),
    ],
)
def test_keys_and_values_keep_their_own_types(rng, qk_type, v_type, tolerance):
    inputs = [x.astype(t) for x, t in zip(qkv(rng, 9, 9), (qk_type, qk_type, v_type), strict=True)]
    exact = [x.astype(np.float64) for x in inputs]
    y = run_reference(*node_model("Attention", exact, opset=23))[0].astype(qk_type)
    actual = run_tenon(*node_model("Attention", inputs, opset=23, n_outputs=3))
    assert_same(actual, [y, *inputs[1:]], rtol=tolerance, atol=tolerance)


@both_paths
def test_attention_has_the_same_bits_on_any_number_of_threads(rng, n_queries):
    model = node_model("Attention", qkv(rng, n_queries, 400, sizes=(32, 32)), opset=23)
    one, three = (run_tenon(*model, "--threads", n) for n in (1, 3))
    assert_same(one, three, rtol=0, atol=0)


def test_plain_attention_is_one_kernel(rng):
    model, _ = node_model("Attention", qkv(rng, 9, 9), opset=23, is_causal=1)
    assert compiled_opcodes(model) == ["tenon::Attend"]


def test_a_cache_without_starts_must_grow_by_all_its_new_tokens(rng):
    inputs = [normal(rng, 1, 1, 2, 4), normal(rng, 1, 1, 3, 4), None, np.int64(4)]
    with pytest.raises(TenonError, match=r"invalid data.*3 past and 2 new tokens cannot total 4"):
        run_tenon(*node_model("tenon::AppendTokens", inputs, opset=1))


def flex_model(dtype, attributes):
    return text_model(
        f"""({dtype}[B,H,L,E] q, {dtype}[B,G,S,E] k, {dtype}[B,G,S,V] v) => ({dtype}[B,H,L,V] y) {{
            y = ai.onnx.preview.FlexAttention {attributes} (q, k, v)
        }}""",
        domains={"ai.onnx.preview": 1},
    )


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        "<scale = 0.3, score_mod = g (float[B,H,L,S] s) => (float[B,H,L,S] t) { t = Tanh(s) }>",
        """<score_mod = g (float[B,H,L,S] s) => (float[B,H,L,S] t) { t = Softmax<axis = 1>(s) },
            prob_mod = g (float[B,H,L,S] s) => (float[B,H,L,S] t) { t = Trilu<upper = 0>(s) }>""",
        """<softmax_precision = 11,
            prob_mod = g (double[B,H,L,S] s) => (double[B,H,L,S] t) { t = Sqrt(s) }>""",
    ],
    ids=["plain", "score", "both", "double"],
)
def test_flex_attention_shows_its_subgraphs_every_head(rng, attributes):
    check(flex_model("float", attributes), qkv(rng, 5, 7), oracle=run_reference)


def test_flex_attention_refuses_a_subgraph_of_another_type(rng):
    body = "<score_mod = g (float[B,H,L,S] s) => (bool[B,H,L,S] t) { t = IsNaN(s) }>"
    with pytest.raises(TenonError, match=r"score_mod must yield float32.*not bool"):
        run_tenon(flex_model("float", body), qkv(rng, 5, 7))


def test_flex_attention_refuses_a_subgraph_that_changes_the_shape(rng):
    body = "<prob_mod = g (float[B,H,L,S] s) => (float[B,H,L,S] t) { t = Concat<axis = 1>(s, s) }>"
    with pytest.raises(TenonError, match=r"shape mismatch.*FlexAttention.*cannot expand"):
        run_tenon(flex_model("float", body), qkv(rng, 5, 7))


@pytest.mark.parametrize("rank", [3, 4])
@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize(("interleaved", "n_turned"), [(0, 0), (1, 0), (0, 4), (1, 6)])
def test_rotary_embedding_agrees(rng, rank, has_ids, interleaved, n_turned):
    x = normal(rng, 2, 3, 5, 10)
    cache_shape = (*((11,) if has_ids else (2, 5)), (n_turned or 10) // 2)
    inputs = [side_by_side(x) if rank == 3 else x, *normal(rng, 2, *cache_shape)]
    inputs += [rng.integers(0, 11, (2, 5))] * has_ids
    attrs = {"num_heads": 3, "interleaved": interleaved, "rotary_embedding_dim": n_turned}
    check(*node_model("RotaryEmbedding", inputs, opset=23, dynamic=has_ids, **attrs))


@pytest.mark.parametrize("n_tokens", [0, 6])
@pytest.mark.parametrize(
    ("rule", "has_past", "decay_width", "beta_width"),
    [
        ("linear", False, 0, 0),
        ("gated", True, 2, 0),
        ("delta", True, 0, 1),
        ("gated_delta", False, 2, 2),
        ("gated_delta", True, 10, 1),
    ],
)
def test_linear_attention_agrees(rng, n_tokens, rule, has_past, decay_width, beta_width):
    inputs = [normal(rng, 3, n_tokens, width) / 2 for width in (4 * 5, 2 * 5, 2 * 67)]
    inputs += [
        normal(rng, 3, 2, 5, 67) if has_past else None,
        -rng.random((3, n_tokens, decay_width), np.float32) if decay_width else None,
        rng.random((3, n_tokens, beta_width), np.float32) if beta_width else None,
    ]
    attrs = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
    model = node_model("LinearAttention", inputs, opset=27, n_outputs=2, dynamic=True, **attrs)
    check(*model, oracle=run_reference)


def test_linear_attention_keeps_a_wider_state(rng):
    inputs = [*normal(rng, 3, 1, 4, 6, dtype=np.float16), normal(rng, 1, 1, 6, 6)]
    attrs = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"}
    model = node_model("LinearAttention", inputs, opset=27, n_outputs=2, **attrs)
    check(*model, oracle=run_reference, rtol=1e-3)


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize(("length", "n_taps"), [(1, 4), (2, 5), (70, 1), (70, 3)])
def test_causal_conv_agrees(rng, is_full, length, n_taps):
    inputs = [normal(rng, 2, 3, length), normal(rng, 3, 1, n_taps)]
    inputs += [normal(rng, 3), normal(rng, 2, 3, n_taps - 1)] * is_full
    attrs = {"dynamic": is_full, "activation": "silu" if is_full else "none"}
    model = node_model("CausalConvWithState", inputs, opset=27, n_outputs=2, **attrs)
    check(*model, oracle=run_reference)


X = zeros(2, 4, 3, 8)
FLAT = zeros(2, 3, 8)
CACHE = zeros(5, 4)
IDS = np.zeros((2, 3), np.int64)
HEADS = {"q_num_heads": 2, "kv_num_heads": 2, "n_outputs": 2}


@pytest.mark.parametrize(
    ("opcode", "inputs", "attrs", "message"),
    [
        ("Attention", [FLAT] * 3, {}, "positive number of heads, not 0"),
        (
            "Attention",
            [FLAT] * 3,
            {"q_num_heads": 3, "kv_num_heads": 3},
            r"\[2,3,8\], which does not make 3 heads",
        ),
        ("Attention", [CACHE] * 3, {}, r"rank 3 or 4, but is float32\[\?,\?\]"),
        ("Attention", [X, X[:, :3], X[:, :3]], {}, r"must divide.*\[2,3,3,8\]"),
        ("Attention", [X, X[:, :0], X[:, :0]], {}, r"must divide.*\[2,0,3,8\]"),
        ("Attention", [X, X[..., :7], X], {}, r"head size.*\[2,4,3,7\]"),
        ("Attention", [X, X, X[:, :, :2]], {}, r"heads or tokens.*\[2,4,2,8\]"),
        ("Attention", [X, X[:1], X], {}, r"batch sizes.*\[1,4,3,8\]"),
        ("Attention", [X, X, X, zeros(3, 4)], {}, r"\[3,4\] does not broadcast to \[2,4,3,3\]"),
        ("Attention", [X, X, X, None, X], {}, "must be given together"),
        ("Attention", [X, X, X, None, X[:1], X], {}, r"past.*\[2,4,\?,8\].*\[1,4,3,8\]"),
        ("Attention", [X, X, X, None, None, None, np.array([1, 4])], {}, "length 4 .* 0 and 3"),
        ("Attention", [X, X, X, None, None, None, IDS[0]], {}, r"shape \[2\], but are int64\[3\]"),
        ("Attention", [X] * 3, {"qk_matmul_output_mode": 4}, "0 to 3, not 4"),
        ("Attention", [X] * 3, {"softmax_precision": 7}, "softmax_precision 7"),
        ("RotaryEmbedding", [X, CACHE, CACHE, IDS + 5], {}, "position 5 .* 0 and 4"),
        ("RotaryEmbedding", [X, CACHE, CACHE, IDS - 1], {}, "position -1 "),
        ("RotaryEmbedding", [X, CACHE, CACHE, IDS[:, :2]], {}, r"\[2,2\].* 3 tokens"),
        ("RotaryEmbedding", [X, CACHE, CACHE[:4], IDS], {}, r"sin_cache.*\[4,4\]"),
        ("RotaryEmbedding", [X[..., :6], CACHE, CACHE, IDS], {}, r"\[5,4\].* 6 elements"),
        ("RotaryEmbedding", [X, CACHE, CACHE, IDS], {"rotary_embedding_dim": 10}, "dim 10 "),
        ("LinearAttention", [FLAT] * 3, HEADS, "gated_delta needs decay"),
        ("LinearAttention", [*[FLAT] * 3, None, FLAT, FLAT], HEADS, r"beta.*\[2,3,2\]"),
        ("CausalConvWithState", [FLAT, zeros(4, 1, 2)], {"n_outputs": 2}, r"\[3,1,\?\]"),
        ("CausalConvWithState", [FLAT, zeros(3, 1, 0)], {"n_outputs": 2}, "no taps"),
    ],
)
def test_bad_nodes_and_data_are_refused_with_the_values(opcode, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, opset=27, dynamic=True, **attrs))
