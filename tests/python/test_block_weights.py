"""Block-quantised weights, against ONNX Runtime and against their definitions in NumPy."""

import ml_dtypes
import numpy as np
import pytest
from arrays import normal
from cases import write_case
from harness import (
    BUILD,
    ISAS,
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_reference,
    run_tenon,
    tenon,
    text_model,
)

NBITS = "com.microsoft::MatMulNBits"
GATHER = "com.microsoft::GatherBlockQuantized"
PRODUCT = "tenon::BlockMatMul"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pack(codes, bits):
    """Pack the last axis into bytes, lowest bits first."""
    per_byte = 8 // bits
    padding = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)]
    codes = np.pad(codes, padding).reshape(*codes.shape[:-1], -1, per_byte)
    return (codes << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


def nbits(rng, x, n, bits=4, block=32, zeros="packed", groups=None, constants=range(1, 6), **attrs):
    """Return a MatMulNBits with a bias, its feeds, its weights [k,n] and that bias."""
    k = x.shape[-1]
    n_blocks = -(-k // block)
    codes = rng.integers(0, 2**bits, (n, n_blocks, block))
    scales = (normal(rng, n, n_blocks) / 2**bits).astype(x.dtype)
    zero = np.full((n, n_blocks), 2 ** (bits - 1))
    stored = None
    if zeros == "packed":
        zero = rng.integers(0, 2**bits, (n, n_blocks))
        stored = pack(zero, bits)
    elif zeros == "float":
        stored = zero = rng.uniform(0, 2**bits, (n, n_blocks)).astype(x.dtype)
    bias = normal(rng, n, dtype=x.dtype)
    of_k = np.arange(k) // block if groups is None else groups % n_blocks
    weights = (codes.reshape(n, -1)[:, :k] - zero[:, of_k].astype(float)) * scales[:, of_k]
    inputs = [x, pack(codes, bits), scales, stored, groups, bias]
    attrs = {"K": k, "N": n, "bits": bits, "block_size": block, **attrs}
    return *node_model(NBITS, inputs, opset=1, constants=constants, **attrs), weights.T, bias


@pytest.mark.parametrize("m", [1, 7])
@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize(
    ("bits", "block"), [(2, 16), (2, 64), (4, 16), (4, 128), (8, 32), (4, 512)]
)
def test_nbits_follows_its_definition(rng, bits, block, zeros, m):
    x = normal(rng, 1, m, 291)
    model, feeds, weights, bias = nbits(rng, x, 141, bits, block, zeros)
    assert_same(run_tenon(model, feeds), [np.float32(x @ weights + bias)], atol=1e-4)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_nbits_agrees_with_onnxruntime(rng, bits, isa):
    model, feeds, *_ = nbits(rng, normal(rng, 200, 150), 70, bits)
    check(model, feeds, isa=isa, atol=1e-4)


@pytest.mark.parametrize("m", [1, 5])
@pytest.mark.parametrize("zeros", ["packed", "float"])
def test_nbits_in_float16_rounds_once(rng, zeros, m):
    x = normal(rng, m, 80, dtype=np.float16)
    model, feeds, weights, bias = nbits(rng, x, 40, zeros=zeros)
    assert_same(run_tenon(model, feeds), [np.float16(x @ weights + bias)], rtol=1e-3)


@pytest.mark.parametrize("constants", [range(1, 6), ()])
def test_g_idx_names_the_block_of_each_row(rng, constants):
    x, groups = normal(rng, 2, 96), np.int32(rng.permutation(96) // 32)
    model, feeds, weights, bias = nbits(rng, x, 35, groups=groups, constants=constants)
    assert_same(run_tenon(model, feeds), [np.float32(x @ weights + bias)])
    # With packed zero points, ONNX Runtime 1.26 strays from its own definition.
    check(*nbits(rng, x, 35, zeros="float", groups=groups, constants=constants)[:2])

    groups[5] = 3
    model, feeds, *_ = nbits(rng, x, 35, groups=groups, constants=constants)
    with pytest.raises(TenonError, match=r"g_idx\[5\] is 3, but there are 3 blocks"):
        run_tenon(model, feeds)


@pytest.mark.parametrize("m", [1, 9])
@pytest.mark.parametrize("sizes", [(32, 32, 11), (11, 32, 32), (40, 0, 35)])
def test_groups_may_have_any_size(rng, sizes, m):
    x, groups = normal(rng, m, 75), np.int32(rng.permutation(np.repeat([0, 1, 2], sizes)))
    model, feeds, weights, bias = nbits(rng, x, 35, groups=groups)
    assert_same(run_tenon(model, feeds), [np.float32(x @ weights + bias)])


@pytest.mark.parametrize(("m", "k", "n"), [(0, 32, 4), (2, 32, 0), (2, 0, 4), (9, 0, 4)])
def test_an_empty_product_is_its_bias(m, k, n):
    bias, n_blocks = np.arange(n, dtype="f"), k // 32
    b, scales = np.zeros((n, n_blocks, 16), "B"), np.ones((n, n_blocks), "f")
    inputs = [np.ones((m, k), "f"), b, scales, None, None, bias]
    model, feeds = node_model(NBITS, inputs, opset=1, constants=(1, 2), K=k, N=n, block_size=32)
    assert_same(run_tenon(model, feeds), [np.broadcast_to(bias, (m, n))])


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("level", [0, 3, 4])
def test_only_accuracy_level_4_rounds_the_activations(rng, level, bits):
    x = normal(rng, 5, 128)
    model, feeds, weights, bias = nbits(rng, x, 40, bits, 64, accuracy_level=level)
    blocks = x.reshape(5, 2, 64)
    step = np.abs(blocks).max(-1, keepdims=True) / 127
    seen = (np.rint(blocks / step) * step).reshape(x.shape) if level == 4 else x
    assert_same(run_tenon(model, feeds), [np.float32(seen @ weights + bias)], atol=1e-4)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("value", [np.inf, np.nan, 1e37])
def test_extreme_activations_give_what_float_weights_would(rng, value, level):
    x = normal(rng, 2, 64)
    x[0, 40] = value
    model, feeds, weights, bias = nbits(rng, x, 40, accuracy_level=level)
    with np.errstate(invalid="ignore"):
        assert_same(run_tenon(model, feeds), [np.float32(x @ weights + bias)])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"bits": 3}, "bits is 3, but only 2, 4 and 8"),
        ({"block_size": 24}, "block_size 24 must be a power of 2"),
        ({"block_size": 16}, "a scale for each block"),
        ({"N": 9}, "the packed weights"),
        ({"K": 60}, r"cannot multiply float32\[1,64\] by transposed weights of \[8,60\]"),
        ({"K": -1}, "no weights have the shape"),
        ({"K": 2**62}, "no weights have the shape"),
    ],
)
def test_nbits_that_do_not_fit_are_refused(rng, change, words):
    model, feeds, *_ = nbits(rng, normal(rng, 1, 64), 8)
    for attribute in model.graph.node[0].attribute:
        attribute.i = change.get(attribute.name, attribute.i)
    with pytest.raises(TenonError, match=words):
        run_tenon(model, feeds)


def test_the_private_product_takes_only_constant_codes(rng):
    inputs = [normal(rng, 1, 32), np.ones((32, 8), np.uint8), None, None, None, normal(rng, 1, 8)]
    with pytest.raises(TenonError, match=r"invalid graph.*input 1 must be a constant"):
        run_tenon(*node_model(PRODUCT, inputs, opset=1, constants=[5], axis=0))


def gather(rng, dtype, shape, indices, bits=4, has_zeros=True, real=np.float32, **attrs):
    factors = list(shape)
    factors[attrs["quantize_axis"]] = -(-shape[attrs["quantize_axis"]] // 16)
    low = -8 if dtype == ml_dtypes.int4 else 0
    data, zeros = (rng.integers(low, low + 2**bits, dims) for dims in (shape, factors))
    data, zeros = (pack(x, bits) if dtype == np.uint8 else x.astype(dtype) for x in (data, zeros))
    inputs = [data, indices, normal(rng, *factors, dtype=real), zeros if has_zeros else None]
    attrs |= {"bits": bits, "block_size": 16}
    return node_model(GATHER, inputs, opset=1, constants=(0, 2, 3), **attrs)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "gather_axis", "quantize_axis", "real"),
    [
        (ml_dtypes.int4, 4, 0, 2, np.float32),
        (ml_dtypes.int4, 4, 1, 1, np.float16),
        (ml_dtypes.uint4, 4, -1, 1, np.float32),
        (np.uint8, 4, 0, 2, np.float32),
        (np.uint8, 8, 0, -1, np.float16),
    ],
)
def test_gather_agrees_with_onnxruntime(
    rng, dtype, bits, gather_axis, quantize_axis, real, has_zeros
):
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    indices = np.int64([[4, -1], [0, 2]])
    check(*gather(rng, dtype, (5, 19, 58), indices, bits, has_zeros, real, **axes), rtol=0, atol=0)


def test_each_row_of_packed_zero_points_starts_at_a_byte():
    zeros = np.uint8([[0x21, 0x03], [0x54, 0x06]])
    inputs = [np.full((2, 24), 0x77, "B"), np.int64([1]), np.ones((2, 3), "f"), zeros]
    model, feeds = node_model(GATHER, inputs, opset=1, block_size=16)
    assert_same(run_tenon(model, feeds), [np.float32([[3, 2, 1]]).repeat(16, 1)])


def test_a_byte_holds_four_codes_of_two_bits():
    inputs = [np.full((1, 4), 0b11100100, "B"), np.int64(0), np.float32([[0.5]])]
    model, feeds = node_model(GATHER, inputs, opset=1, bits=2, block_size=16)
    assert_same(run_tenon(model, feeds), [np.float32([-1, -0.5, 0, 0.5] * 4)])


def test_gather_refuses_an_index_past_the_table(rng):
    model, feeds = gather(rng, np.uint8, (5, 32), np.int32([5]), quantize_axis=1)
    with pytest.raises(TenonError, match=r"index 5 is out of range for axis 0 of \[5,32\]"):
        run_tenon(model, feeds)


def linear(rng, dtype, shape, axis, block, real=np.float32):
    """Return the constants of a blocked DequantizeLinear, and its line of text."""
    factors = list(shape)
    factors[axis] = -(-shape[axis] // block) if block else shape[axis]
    factors = factors if block else [shape[axis]]
    is_float = "float" in np.dtype(dtype).name
    limits = ml_dtypes.iinfo(ml_dtypes.int4 if is_float else dtype)
    q, z = (rng.integers(limits.min, limits.max + 1, s).astype(dtype) for s in (shape, factors))
    scale = (normal(rng, *factors) / (int(limits.max) + 1)).astype(real)
    line = f"w = DequantizeLinear<axis={axis}, block_size={block}>(q, s, z)"
    return {"q": q, "s": scale, "z": np.zeros_like(z) if is_float else z}, line


@pytest.mark.parametrize("m", [1, 6])
@pytest.mark.parametrize(
    ("dtype", "axis", "block"),
    [
        (ml_dtypes.int4, 0, 32),
        (ml_dtypes.uint4, 0, 48),
        (ml_dtypes.int2, 0, 16),
        (np.int8, 0, 32),
        (np.uint8, 0, 1000),
        (ml_dtypes.int4, 1, 0),
        (ml_dtypes.int4, 0, 0),
        (ml_dtypes.int4, 0, 7),
        (ml_dtypes.int4, -1, 32),
        (np.uint8, 1, 16),
        (ml_dtypes.int4, 1, 5),
        (np.int16, 0, 32),
        (ml_dtypes.float4_e2m1fn, 0, 32),
    ],
)
def test_dequantized_weights_stay_packed_in_a_product(rng, dtype, axis, block, m):
    constants, line = linear(rng, dtype, (275, 45), axis, block)
    text = f"""(float[{m},275] x, float[{m},45] r) => (y) {{
        {line}  p = MatMul(x, w)  b = Add(p, bias)  a = Add(b, r)  c = Relu(a)  y = Tanh(c) }}"""
    model = text_model(text, 25, bias=normal(rng, 45), **constants)
    assert compiled_opcodes(model) == [PRODUCT]
    check(model, [normal(rng, m, 275), normal(rng, m, 45)], oracle=run_reference, atol=1e-4)


TIED = """(int64[3] i) => (y) {{
    {}  e = Gather(w, i)  t = Transpose(w)  p = MatMul(e, t)
    g = Gemm<transB=1, alpha=0.5>(e, w)  y = Sub(p, g) }}"""


@pytest.mark.parametrize("real", [np.float32, np.float16])
def test_one_table_serves_a_gather_and_transposed_products(rng, real):
    constants, line = linear(rng, ml_dtypes.int4, (37, 51), 1, 16, real)
    model, feeds = text_model(TIED.format(line), **constants), [np.int64([36, -2, 1])]
    opcodes = compiled_opcodes(model)
    assert {PRODUCT, "tenon::BlockGather"} <= set(opcodes)
    assert not [opcode for opcode in opcodes if "Dequantize" in opcode or "::MatMul" in opcode]
    tolerance = {"atol": 1e-4 if real == np.float32 else 5e-2}
    check(model, feeds, oracle=run_reference, **tolerance)

    off = ["--set", "disable=fuse_block_matmul", "--set", "disable=fuse_block_gather"]
    assert not {PRODUCT, "tenon::BlockGather"} & set(compiled_opcodes(model, *off))
    check(model, feeds, *off, oracle=run_reference, **tolerance)


def test_branches_share_the_packed_weights_of_their_graph(rng):
    constants, line = linear(rng, ml_dtypes.int4, (64, 40), 0, 32)
    text = f"""(bool c, float[1,64] x) => (y) {{ {line}
        y = If(c) <then_branch = a () => (p) {{ p = MatMul(x, w) }},
                   else_branch = b () => (n) {{ g = Gemm(x, w)  n = Neg(g) }}> }}"""
    model = text_model(text, **constants)
    assert not [opcode for opcode in compiled_opcodes(model) if "Dequantize" in opcode]
    for condition in (True, False):
        check(model, [np.array(condition), normal(rng, 1, 64)], oracle=run_reference)


def test_weights_that_another_operator_reads_are_folded(rng):
    constants, line = linear(rng, ml_dtypes.int4, (32, 32), 0, 16)
    model = text_model(f"(float[32,32] x) => (y) {{ {line}  y = Add(x, w) }}", **constants)
    assert compiled_opcodes(model) == ["Add"]


def ggml(rng, name, n, k):
    """Return the bytes of a matrix in that format, and its values."""
    scales = normal(rng, n, k // 32, 1, dtype=np.float16) / 64
    if name == "q8_0":
        steps = rng.integers(-128, 128, (n, k // 32, 32), np.int8)
        codes = steps.view(np.uint8)
    else:
        steps = rng.integers(-8, 8, (n, k // 32, 32), np.int8)
        codes = np.uint8(steps[..., :16] + 8) | np.uint8(steps[..., 16:] + 8) << 4
    blocks = np.concatenate([scales.view(np.uint8), codes], -1)
    return blocks.reshape(n, -1), (steps * np.float32(scales)).reshape(n, k)


@pytest.mark.parametrize("name", ["q4_0", "q8_0"])
def test_ggml_blocks_decode_and_stay_packed(rng, name):
    blocks, values = ggml(rng, name, 37, 96)
    model, feeds = node_model("ggml::Dequantize", [blocks], opset=1, format=name)
    assert_same(run_tenon(model, feeds), [values], rtol=0, atol=0)

    line = f'w = ggml.Dequantize<format="{name}">(q)'
    model = text_model(TIED.format(line), domains={"ggml": 1}, q=blocks)
    assert not [opcode for opcode in compiled_opcodes(model) if "Dequantize" in opcode]
    assert_same(run_tenon(model, [np.int64([36, 0, 5])]), [values[[36, 0, 5]] @ values.T / 2])


def test_ggml_rows_must_be_whole_blocks():
    model, feeds = node_model("ggml::Dequantize", [np.zeros((2, 34), "B")], opset=1, format="q4_0")
    with pytest.raises(TenonError, match=r"rows of uint8\[2,34\] are not whole blocks of 18 bytes"):
        run_tenon(model, feeds)


@pytest.mark.parametrize("plugin", ["std_ops", "contrib_ops"])
def test_the_operators_keep_the_contract_of_plugins(rng, tmp_path, plugin):
    cases = [
        nbits(rng, normal(rng, m, 300), 530, accuracy_level=level)[:2]
        for m, level in [(1, 0), (9, 0), (2, 4)]
    ]
    cases.append(nbits(rng, normal(rng, 2, 40), 9, groups=np.int32(np.arange(40) % 2))[:2])
    cases.append(gather(rng, ml_dtypes.int4, (5, 35), np.int64([4, 1]), quantize_axis=1))
    blocks, _ = ggml(rng, "q4_0", 3, 64)
    cases.append(node_model("ggml::Dequantize", [blocks], opset=1, format="q4_0"))
    for i, (model, feeds) in enumerate(cases):
        write_case(tmp_path / f"case{i}", model, [(feeds, run_tenon(model, feeds))])
    options = ["--plugin", BUILD / f"{plugin}.so", "--filter", "*case*", "--atol", 1e-4]
    assert " 0 failed" in tenon("conform", tmp_path, *options).stdout
