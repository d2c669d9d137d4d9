"""The operators of contrib_ops, against ONNX Runtime's own."""

import numpy as np
import onnx
import onnxruntime
import pytest
from arrays import normal
from harness import (
    TenonError,
    assert_same,
    check,
    node_model,
    run_onnxruntime,
    run_tenon,
    text_model,
)


def int32(values):
    return np.array(values, np.int32)


def contrib(name, inputs, **options):
    return node_model(f"com.microsoft::{name}", inputs, opset=1, **options)


def without_outputs(model, *names):
    """Leave out outputs of the model's one node."""
    outputs = model.graph.node[0].output
    outputs[:] = ["" if name in names else name for name in outputs]
    for value in [value for value in model.graph.output if value.name in names]:
        model.graph.output.remove(value)
    return model


def without_ranks(model):
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize(
    ("name", "has_bias", "attrs"),
    [
        ("Gelu", False, {}),
        ("BiasGelu", True, {}),
        ("FastGelu", False, {}),
        ("FastGelu", True, {}),
        ("QuickGelu", False, {}),
        ("QuickGelu", False, {"alpha": 0.5}),
    ],
)
def test_gelus_agree(rng, name, has_bias, attrs):
    check(*contrib(name, [3 * normal(rng, 2, 5, 7)] + [normal(rng, 7)] * has_bias, **attrs))


@pytest.mark.parametrize("has_addend", [False, True])
@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "LeakyRelu", "activation_params": [0.3]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
        {"activation": "Clip", "activation_params": [-1.0, 2.0]},
    ],
    ids=str,
)
def test_fused_conv_adds_before_it_activates(rng, has_addend, attrs):
    inputs = [normal(rng, 2, 4, 7, 7), normal(rng, 6, 2, 3, 3), normal(rng, 6)]
    inputs += [normal(rng, 2, 6, 4, 7)] * has_addend
    window = {"group": 2, "pads": [1] * 4, "strides": [2, 1]}
    check(*contrib("FusedConv", inputs, constants=(1, 2), **window, **attrs))


@pytest.mark.parametrize(
    "attrs",
    [
        {"activation": "Relu", "alpha": 0.5, "beta": 2.0},
        {"activation": "Softplus", "transA": 1},
        {"activation": "LeakyRelu", "activation_alpha": 0.3, "transB": 1},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.4},
        {"activation": "Selu", "activation_alpha": 1.5, "activation_gamma": 0.7},
    ],
    ids=str,
)
def test_fused_gemm_agrees(rng, attrs):
    check(*contrib("FusedGemm", [*normal(rng, 2, 5, 5), normal(rng, 5)], **attrs))


@pytest.mark.parametrize("has_ranks", [False, True])
@pytest.mark.parametrize(
    "flags", ["", "transA", "transB", "transBatchA transB", "transBatchA transBatchB transA"]
)
def test_fused_matmul_transposes_as_it_is_told(rng, has_ranks, flags):
    attrs = dict.fromkeys(flags.split(), 1)
    model, feeds = contrib("FusedMatMul", list(normal(rng, 2, 3, 3, 3, 3)), alpha=0.25, **attrs)
    check(model if has_ranks else without_ranks(model), feeds)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 4e-3)])
@pytest.mark.parametrize(
    ("name", "n_vectors", "skip_shape"),
    [
        ("SkipLayerNormalization", 1, (2, 3, 8)),
        ("SkipLayerNormalization", 3, (3, 8)),
        ("SkipSimplifiedLayerNormalization", 1, (1, 3, 8)),
        ("SkipSimplifiedLayerNormalization", 2, (2, 3, 8)),
    ],
)
def test_skip_normalizations_agree(rng, dtype, tolerance, name, n_vectors, skip_shape):
    inputs = [normal(rng, 2, 3, 8), normal(rng, *skip_shape), *normal(rng, n_vectors, 8)]
    model, feeds = contrib(name, [x.astype(dtype) for x in inputs], n_outputs=4, epsilon=0.1)
    check(without_outputs(model, "y1", "y2"), feeds, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("is_simplified", [False, True])
def test_skip_normalizations_give_the_moments_of_the_sum(rng, is_simplified):
    x, skip = normal(rng, 2, 2, 3, 8)
    name = "SkipSimplifiedLayerNormalization" if is_simplified else "SkipLayerNormalization"
    _, *moments = run_tenon(*contrib(name, [x, skip, normal(rng, 8)], n_outputs=3))
    mean = np.mean(x + skip, -1, keepdims=True)
    spread = np.mean((x + skip - (0 if is_simplified else mean)) ** 2, -1, keepdims=True)
    assert_same(moments, [mean, spread**-0.5])


@pytest.mark.parametrize("axis", [-1, 1])
def test_simplified_layer_normalization_is_in_the_default_domain(rng, axis):
    x = normal(rng, 2, 3, 8)
    inputs = [x, normal(rng, *x.shape[axis:])]
    check(*node_model("SimplifiedLayerNormalization", inputs, opset=14, n_outputs=2, axis=axis))


def test_layer_normalization_is_taken_before_its_opset(rng):
    check(*node_model("LayerNormalization", [normal(rng, 2, 3, 8), *normal(rng, 2, 8)], opset=11))


@pytest.mark.parametrize("is_full", [False, True])
def test_embed_layer_normalization_agrees(rng, is_full):
    ids, segment_ids, position_ids = int32(rng.integers(0, 6, (3, 2, 4)))
    words, positions, segments = normal(rng, 3, 6, 8)
    mask = int32([[1, 1, 1, 1], [1, 1, 0, 0]])
    inputs = [ids, None, words, positions, None, *normal(rng, 2, 8)]
    if is_full:
        inputs[1], inputs[4] = segment_ids, segments
        inputs += [mask, position_ids[:1]]
    check(*contrib("EmbedLayerNormalization", inputs, n_outputs=3, constants=(2, 3, 4, 5, 6)))


def padding_mask(rng, form, n_queries, n_keys):
    """For two batches."""
    return {
        "none": None,
        "ends": int32([n_keys, 2]),
        "ends and starts": int32([n_keys, n_keys - 1, 0, 2]),
        "ends and offsets": int32([n_keys, 2, 0, n_queries, 2 * n_queries, 0, n_keys, n_keys + 2]),
        "column": int32([[1], [1]]),
        "keys": int32(np.arange(n_keys) % [[1], [3]] == 0),
        "pairs": int32(rng.integers(0, 2, (2, n_queries, n_keys)) | (np.arange(n_keys) == 0)),
    }[form]


@pytest.mark.parametrize("is_decoder", [False, True])
@pytest.mark.parametrize(
    "form", ["none", "ends", "ends and starts", "ends and offsets", "column", "keys", "pairs"]
)
def test_attention_takes_every_form_of_mask(rng, is_decoder, form):
    n_keys = 9 + 4 * is_decoder
    inputs = [normal(rng, 2, 9, 6), normal(rng, 6, 24) / 2, normal(rng, 24)]
    inputs += [padding_mask(rng, form, 9, n_keys)]
    # ONNX Runtime takes a past or a bias for the scores, but not both.
    inputs += [normal(rng, 2, 2, 2, 4, 4)] if is_decoder else [None, normal(rng, 1, 2, 9, n_keys)]
    options = {"n_outputs": 1 + is_decoder, "dynamic": is_decoder, "constants": (1, 2)}
    check(*contrib("Attention", inputs, num_heads=2, unidirectional=int(is_decoder), **options))


def test_attention_takes_values_of_another_size(rng):
    inputs = [normal(rng, 2, 5, 6), normal(rng, 6, 22), normal(rng, 22), int32([5, 3])]
    attrs = {"qkv_hidden_sizes": [8, 8, 6], "scale": 0.1, "mask_filter_value": -2.0}
    check(*contrib("Attention", inputs, num_heads=2, **attrs))


@pytest.mark.parametrize("has_ranks", [False, True])
@pytest.mark.parametrize("form", ["none", "ends", "keys", "pairs"])
def test_multi_head_attention_attends_across(rng, has_ranks, form):
    inputs = [normal(rng, 2, 9, 8), normal(rng, 2, 5, 8), normal(rng, 2, 5, 6), normal(rng, 22)]
    inputs += [padding_mask(rng, form, 9, 5), normal(rng, 2, 1, 9, 5)]
    model, feeds = contrib("MultiHeadAttention", inputs, num_heads=2)
    assert_same(
        run_tenon(model if has_ranks else without_ranks(model), feeds),
        run_onnxruntime(*contrib("MultiHeadAttention", inputs, num_heads=2)),
    )


@pytest.mark.parametrize(("n_past", "n_new"), [(0, 9), (4, 1), (4, 9)])
def test_multi_head_attention_continues_from_its_past(rng, n_past, n_new):
    mask = padding_mask(rng, "keys", n_new, n_past + n_new)
    inputs = [*normal(rng, 3, 2, n_new, 8), None, mask, None, *normal(rng, 2, 2, 2, n_past, 4)]
    options = {"n_outputs": 3, "dynamic": True}
    check(*contrib("MultiHeadAttention", inputs, num_heads=2, unidirectional=1, **options))


def test_multi_head_attention_adds_no_bias_to_cached_keys(rng):
    inputs = [normal(rng, 2, 3, 8), *normal(rng, 2, 2, 2, 5, 4), normal(rng, 24)]
    model, feeds = contrib("MultiHeadAttention", inputs, num_heads=2, n_outputs=4)
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    check(model, feeds)


@pytest.mark.parametrize("ids", [[2], [[0, 1, 2], [5, 3, 4]]], ids=str)
@pytest.mark.parametrize(
    ("shape", "width", "attrs"),
    [
        ((2, 3, 16), 4, {}),
        ((2, 2, 3, 8), 4, {"interleaved": 1}),
        ((2, 3, 16), 2, {"num_heads": 2, "rotary_embedding_dim": 4}),
        ((2, 3, 16), 2, {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": 1}),
    ],
)
def test_rotary_embedding_agrees(rng, ids, shape, width, attrs):
    inputs = [normal(rng, *shape), np.array(ids), *normal(rng, 2, 6, width)]
    check(*contrib("RotaryEmbedding", inputs, **attrs))


def test_rotary_embedding_ignores_the_spare_columns_of_its_caches(rng):
    """ONNX Runtime's schema allows them, but its kernel then loses track of the rows."""
    x, ids, caches = normal(rng, 2, 3, 16), np.array([2]), normal(rng, 2, 6, 4)
    attrs = {"num_heads": 2, "rotary_embedding_dim": 4}
    assert_same(
        run_tenon(*contrib("RotaryEmbedding", [x, ids, *caches], **attrs)),
        run_onnxruntime(*contrib("RotaryEmbedding", [x, ids, *caches[..., :2].copy()], **attrs)),
    )


def grouped_inputs(rng, n_new, totals, room, is_packed=False):
    """Four heads of queries and two of keys, each of 32, with caches that turn the first half."""
    qkv = [normal(rng, len(totals), n_new, 32 * n_heads) for n_heads in (4, 2, 2)]
    return [
        *([np.concatenate(qkv, -1), None, None] if is_packed else qkv),
        *([None, None] if room is None else normal(rng, 2, len(totals), 2, room, 32)),
        int32(totals) - 1,
        int32(max(totals)),
        *normal(rng, 2, 400, 8) / 2,
    ]


def grouped(inputs, **attrs):
    options = {"num_heads": 4, "kv_num_heads": 2, "n_outputs": 3, "constants": (7, 8)}
    return contrib("GroupQueryAttention", inputs, **{**options, **attrs})


@pytest.mark.parametrize(
    ("n_new", "totals", "room"),
    [(300, [300], None), (9, [9, 9], 0), (1, [7, 3], 6), (1, [7, 3], 20), (60, [330], 270)],
    ids=["no past", "empty past", "ragged step", "roomy cache", "second prompt"],
)
@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"do_rotary": 1, "softcap": 2.0, "local_window_size": 5},
        {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.1, "smooth_softmax": 1},
    ],
    ids=["plain", "window", "packed"],
)
def test_group_query_attention_agrees(rng, n_new, totals, room, attrs):
    inputs = grouped_inputs(rng, n_new, totals, room, is_packed="scale" in attrs)
    check(*grouped(inputs, dynamic=True, **attrs))


@pytest.mark.parametrize(("n_new", "total"), [(9, 9), (1, 9)])
def test_group_query_attention_takes_positions_bias_and_sinks(rng, n_new, total):
    inputs = grouped_inputs(rng, n_new, [total, total], 12)
    inputs += [rng.integers(0, 50, (2, n_new)), normal(rng, 2, 1, n_new, total), normal(rng, 4)]
    check(*grouped(inputs, do_rotary=1))


def test_group_query_attention_agrees_on_the_real_tokens_of_a_padded_prompt(rng):
    model = grouped(grouped_inputs(rng, 9, [9, 4], 0), do_rotary=1)
    actual, expected = run_tenon(*model), run_onnxruntime(*model)
    is_real = np.arange(9) < [[9], [4]]
    assert_same([actual[0][is_real], *actual[1:]], [expected[0][is_real], *expected[1:]])


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (5, int32([6, 9]), "past length 9 .* 0 and 6"),
        (5, int32([6, -2]), "key length -1 "),
        (5, int32([6, 6, 6]), r"shape \[2\], but are int64\[3\]"),
        (6, int32(8), "6 past and 1 new tokens cannot total 8"),
    ],
)
def test_group_query_attention_checks_its_lengths(rng, index, value, message):
    inputs = grouped_inputs(rng, 1, [7, 7], 6)
    inputs[index] = value
    with pytest.raises(TenonError, match=message):
        run_tenon(*grouped(inputs))


def test_what_onnx_runtime_saves_after_optimising_runs(rng, tmp_path):
    model = text_model(
        """(float[N,3,6,8] x) => (float[N,6] y) {
            c = Conv<pads = [1, 1, 1, 1]>(x, kernel)
            r = LeakyRelu(c)
            t = Transpose<perm = [0, 1, 3, 2]>(r)
            m = MatMul(r, t)
            d = Div(m, four)
            s = Mul(d, alpha)
            g = Sigmoid(s)
            q = Mul(d, g)
            f = Flatten(q)
            p = Gemm(f, weights)
            y = Tanh(p)
        }""",
        kernel=normal(rng, 2, 3, 3, 3) / 5,
        weights=normal(rng, 72, 6) / 20,
        four=np.float32(4),
        alpha=np.float32(1.702),
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    optimised = onnx.load(options.optimized_model_filepath)
    opcodes = {node.op_type for node in optimised.graph.node}
    assert {"FusedConv", "FusedMatMul", "QuickGelu", "FusedGemm"} <= opcodes
    feeds = [normal(rng, 2, 3, 6, 8)]
    assert_same(run_tenon(optimised, feeds), run_onnxruntime(model, feeds))


X = np.zeros((2, 3, 8), np.float32)
W = np.zeros((8, 24), np.float32)
ONE = {"num_heads": 1}
GROUPED = [X, X, X, None, None, int32([2, 2]), int32(3)]
GROUPS = {"num_heads": 1, "kv_num_heads": 1, "n_outputs": 3}
ROTARY = [X, np.array([0]), W[:, :4], W[:, :4]]


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        ("Attention", [X, W], {**ONE, "do_rotary": 1}, "do_rotary is not supported"),
        ("Attention", [X, W], {**ONE, "past_present_share_buffer": 1}, "share_buffer is not"),
        ("Attention", [X, W], {**ONE, "qkv_hidden_sizes": [8, 8]}, "3 values, not 2"),
        ("Attention", [X, W[:, :23]], ONE, "23"),
        ("Attention", [X, W, None, int32(X[None])], ONE, "mask of rank 4 is not supported"),
        ("Attention", [X, W, None, int32([1, 2, 3])], ONE, r"int32\[3\] does not fit .*\[2,3,3\]"),
        ("Attention", [X, W, None, int32([1, 4])], ONE, "batch 1 cannot use keys 0 to 4 of 3"),
        ("MultiHeadAttention", [X], ONE, "packed QKV is not supported"),
        ("MultiHeadAttention", [X, X], ONE, "packed KV is not supported"),
        ("MultiHeadAttention", [X] * 3, {"num_heads": 3}, "does not make 3 heads"),
        ("GroupQueryAttention", GROUPED, {**GROUPS, "qk_output": 1}, "qk_output is not"),
        ("GroupQueryAttention", GROUPED, {**GROUPS, "k_quant_type": "PER_TENSOR"}, "quantised"),
        ("GroupQueryAttention", GROUPED, {**GROUPS, "do_rotary": 1}, "needs cos_cache"),
        ("RotaryEmbedding", ROTARY, {"is_packed_batching": 1}, "is_packed_batching is not"),
        ("FusedConv", [X, X], {"activation": "Clip"}, "Clip takes 2 activation_params, not 0"),
        ("FusedGemm", [W, W], {"activation": "ScaledTanh"}, "ScaledTanh"),
    ],
)
def test_other_modes_and_bad_nodes_are_refused_by_name(name, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*contrib(name, inputs, **attrs))
