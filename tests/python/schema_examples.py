"""Small valid uses of the official operators: see `Example` in schema_cases.py.

An operator that is not listed needs no attribute, and takes inputs of shape (2, 3).
"""

import itertools

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from schema_cases import Example, Several
from schema_values import element, held, parse, tensor, type_proto

EXAMPLES = {}
IMAGE = (1, 2, 4, 4)
ROWS = [[1, 2, 4], [4, 1, 1]]


def add(names, **arguments):
    for name in names.split():
        EXAMPLES.setdefault(name, []).append(Example(**arguments))


def alike(*variables):
    """A `where` for type variables that must have one element type."""
    return lambda case: len({element(case[v]) for v in variables if v in case.types}) <= 1


def of_type(**names):
    """A `where` that gives type variables one of the element types named."""
    return lambda case: all(
        TensorProto.DataType.Name(element(case[v])).lower() in allowed.split()
        for v, allowed in names.items()
    )


def output_tensor(numbers):
    """An attribute that holds `numbers` in the type of the output."""
    return lambda case: tensor(numbers, element(case.output_types[0]))


def output_holds(numbers):
    return lambda case, *_: [held(numbers, case.output_types[0])]


def first_input(case, x, *_):
    return [x]


def graph(nodes, inputs, outputs):
    """A subgraph. Its ends are dicts of names and types."""
    ends = [
        [helper.make_value_info(name, type_proto(type_name)) for name, type_name in end.items()]
        for end in (inputs, outputs)
    ]
    return helper.make_graph(nodes, "body", *ends)


def identity(type_name):
    return graph([helper.make_node("Identity", ["a"], ["b"])], {"a": type_name}, {"b": type_name})


# Elementwise.

add("Acos Asin Atanh", X=[-0.5, 0, 0.25])
add(
    "Abs Ceil Celu Elu Floor Gelu HardSigmoid HardSwish LeakyRelu Neg Relu Round Shrink Sign",
    X=lambda case: [0, 1, 3] if "uint" in case["T"] else [-2.5, -1, 0, 1.5, 3],
)
add("Selu", X=[-1, 2])
add("Add Sub Mul Div Pow And Or Xor Equal Greater Less")
add("Pow", opsets=(1, 1), Y=(3,), broadcast=1, axis=1, expect=lambda case, x, y: [x**y])
for name, function in {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Equal": np.equal,
    "Greater": np.greater,
    "Less": np.less,
}.items():
    add(
        name,
        opsets=(1, 6),
        B=(2,),
        broadcast=1,
        axis=0,
        expect=lambda case, a, b, function=function: [function(a, b[:, None])],
    )
add("Erf", X=[0, 1, 2, 6])
add("BitShift", direction="LEFT")
add("Clip", min=2, max=3)
add("IsInf", X=[1, np.inf, -np.inf], expect=lambda case, x: [np.isinf(x)])
add("IsNaN", X=[1, np.nan], expect=lambda case, x: [np.isnan(x)])
add("Mod", fmod=1)
add("PRelu", X=lambda case: [1, 2] if "uint" in case["T"] else [-1, 2], slope=[3, 2])


def common_numbers(case):
    """Numbers that all types of the case hold exactly."""
    numbers = np.array([1, 0, 2, -1, 0.5, 4])
    return numbers[np.all([held(numbers, t) == numbers for t in case.types.values()], axis=0)]


def width(type_name):
    code = element(type_name)
    name = TensorProto.DataType.Name(code)
    if name.endswith(("INT2", "INT4")) or name.startswith("FLOAT4"):
        return 2 if name.endswith("2") else 4
    return 8 * helper.tensor_dtype_to_np_dtype(code).itemsize


def bits_as(numbers, source, target):
    bits = tensor(numbers, element(source))
    return bits.view(helper.tensor_dtype_to_np_dtype(element(target)))


add("Cast CastLike", X=common_numbers, expect=first_input)
add(
    "BitCast",
    X=lambda case: [0, 1] if "bool" not in case["T2"] else [0, 0],
    where=lambda case: width(case["T1"]) == width(case["T2"]),
    expect=lambda case, x: [bits_as(x, case["T1"], case["T2"])],
)

# Quantisation. The numbers fit in two bits.

add("QuantizeLinear", x=[0, 2, 2], y_scale=2, y_zero_point=0, expect=[[0, 1, 1]])
add("DequantizeLinear", x=[0, 1, 1], x_scale=2, x_zero_point=0, expect=[[0, 2, 2]])
WINDOW = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1], "dilations": [1, 1]}
FILTER = (3, 2, 2, 2)
add("MatMulInteger", B=(3, 2), a_zero_point=1, b_zero_point=2)
add("ConvInteger", x=IMAGE, w=FILTER, x_zero_point=1, w_zero_point=2, **WINDOW)
add(
    "QLinearConv",
    x=IMAGE,
    x_scale=2,
    x_zero_point=1,
    w=FILTER,
    w_scale=0.5,
    w_zero_point=1,
    y_scale=1,
    y_zero_point=3,
    B=(3,),
    **WINDOW,
)
add(
    "QLinearMatMul",
    a=[[1, 2]],
    a_scale=2,
    a_zero_point=0,
    b=[[1, 2], [3, 1]],
    b_scale=0.5,
    b_zero_point=0,
    y_scale=0.5,
    y_zero_point=0,
    expect=[[[14, 8]]],
)

# Reductions, normalisations and products.

add(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare",
    axes=[1],
)
add("CumSum CumProd", axis=1)
add("TopK", X=[[1, 4, 2], [3, 2, 1]], K=[2], k=2)
CHANNELS = {"scale": (2,), "B": (2,)}
STATISTICS = {"mean": (2,), "var": (2,), "input_mean": (2,), "input_var": (2,)}
add("BatchNormalization", X=IMAGE, **CHANNELS, **STATISTICS, is_test=1, n_outputs=1)
add("BatchNormalization", opsets=(14, 99), X=IMAGE, **CHANNELS, **STATISTICS, training_mode=1)


def batch_norm_in_training(case, x, scale, bias, running_mean, running_var):
    mean, var = x.mean(axis=0), x.var(axis=0)
    y = (x - mean) / np.sqrt(var + 1e-5) * scale + bias
    return [y, 0.9 * running_mean + 0.1 * mean, 0.9 * running_var + 0.1 * var, mean, var]


add(
    "BatchNormalization",
    opsets=(1, 9),
    X=[[1, 2], [2, 4], [4, 4]],
    **CHANNELS,
    **STATISTICS,
    expect=batch_norm_in_training,
)
add("InstanceNormalization", X=IMAGE, **CHANNELS)
add("GroupNormalization", X=IMAGE, scale=(2,), bias=(2,), num_groups=2)
add("LayerNormalization", Scale=(3,), B=(3,), stash_type=lambda case: element(case["U"]))
add("RMSNormalization", scale=(3,))
add("LRN", X=IMAGE, size=3)
add("MeanVarianceNormalization GlobalAveragePool GlobalMaxPool GlobalLpPool", X=IMAGE)
add("Det", X=[[1, 2], [3, 4]])
add("Einsum", Inputs=Several([(2, 3), (3, 2)]), equation="ij,jk->ki")
add("MatMul", B=(3, 2))
add("Gemm", B=(3, 2), C=(2, 2))

# Windows and images.

add("Conv", X=IMAGE, W=FILTER, B=(3,), **WINDOW)
add("ConvTranspose", X=IMAGE, W=(2, 3, 2, 2), B=(3,), output_padding=[1, 1], **WINDOW)
add("ConvTranspose", X=IMAGE, W=(2, 3, 2, 2), strides=[2, 2], output_shape=[8, 8])
add("DeformConv", X=IMAGE, W=FILTER, offset=(1, 8, 3, 3), B=(3,), mask=(1, 4, 3, 3), **WINDOW)
add("AveragePool LpPool MaxPool", X=IMAGE, **WINDOW)
add(
    "MaxUnpool",
    X=(1, 1, 1, 2),
    I=[[[[1, 6]]]],
    output_shape=[1, 1, 2, 4],
    kernel_shape=[2, 2],
    strides=[2, 2],
    pads=[0] * 4,
)
add(
    "Col2Im",
    input=(1, 4, 9),
    image_shape=[4, 4],
    block_shape=[2, 2],
    strides=[2, 2],
    pads=[1] * 4,
    dilations=[1, 1],
    where=lambda case: "string" not in case["T"],
)
add("MaxRoiPool", X=IMAGE, rois=[[0, 0, 1, 3, 3]], pooled_shape=[2, 2])
add("RoiAlign", X=IMAGE, rois=[[0, 1, 3, 3]], batch_indices=[0])
add("AffineGrid", theta=(1, 2, 3), size=[1, 1, 2, 2])
add("GridSample", X=IMAGE, grid=[[[[-0.75, 0.25], [0.25, 0.75]]]], mode="nearest")
add(
    "NonMaxSuppression",
    boxes=[[[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]],
    scores=[[[3, 2, 1]]],
    max_output_boxes_per_class=[3],
    iou_threshold=[0.5],
    score_threshold=[0.5],
)
add("Resize", X=IMAGE, roi=[0] * 4 + [1] * 4, scales=[1, 1, 2, 2])
add("Resize", opsets=(11, 11), X=IMAGE, roi=[], scales=[], sizes=[1, 2, 8, 8])
add("Resize", opsets=(13, 13), X=IMAGE, sizes=[1, 2, 8, 8])
add("Resize", opsets=(18, 99), X=IMAGE, sizes=[8, 8], axes=[2, 3])
add(
    "Upsample",
    X=IMAGE,
    scales=[1, 1, 2, 3],
    height_scale=2,
    width_scale=3,
    expect=lambda case, x, *_: [x.repeat(2, axis=2).repeat(3, axis=3)],
)
add("ImageDecoder", X=list(b"P6 2 1 255\n\1\2\3\4\5\6"), expect=[[[[1, 2, 3], [4, 5, 6]]]])

# Moving data.


def blank_ends(padded, *_):
    """For `np.pad`: the ends are empty strings, or zero bits."""
    padded[[0, -1]] = "" if padded.dtype == object else np.zeros(1, padded.dtype)


add("CenterCropPad", shape=[1], axes=[1])
add("Compress", condition=[1, 0, 1], axis=1)
add("Concat", axis=1)
add("Constant", value=output_tensor(ROWS), expect=output_holds(ROWS))
add(
    "Constant",
    opsets=(11, 99),
    sparse_value=lambda case: helper.make_sparse_tensor(
        numpy_helper.from_array(output_tensor([2, 1])(case)),
        numpy_helper.from_array(np.int64([1, 2])),
        [4],
    ),
    expect=lambda case: [np.pad(output_tensor([2, 1])(case), 1, blank_ends)],
)
for kind, name, value in ("float", "float", 1.5), ("int", "int64", 3), ("string", "string", "a"):
    for key, content in (f"value_{kind}", value), (f"value_{kind}s", [value] * 2):
        add("Constant", opsets=(12, 99), where=of_type(T=name), expect=[content], **{key: content})
add("ConstantOfShape", input=[1, 3], value=output_tensor([1]), expect=[[[1, 1, 1]]])
add("DepthToSpace", X=(1, 4, 1, 2), blocksize=2)
add("SpaceToDepth", X=IMAGE, blocksize=2)
add("Expand", input=(2, 1), shape=[2, 3])
add("EyeLike", expect=[np.eye(2, 3)])
add("Gather", indices=[1, 0, 1])
add("GatherElements", indices=[[1, 0, 1]])
add("GatherND", indices=[[1, 2], [0, 1]])
add(
    "Scatter ScatterElements",
    indices=[[1, 0, 1]],
    updates=(1, 3),
    expect=lambda case, x, i, u: [np.where(i == [[0], [1]], u, x)],
)
add("ScatterND", indices=[[1]], updates=(1, 3))
add("NonZero", X=[[1, 0], [0, 1]], where=lambda case: "string" not in case["T"])
add("NonZero", X=["a", "", "b"], where=of_type(T="string"), expect=[[[0, 2]]])
add(
    "OneHot",
    indices=[2, 0],
    depth=3,
    values=[2, 1],
    expect=lambda case, indices, depth, pair: [pair[np.eye(3, dtype=int)[[2, 0]]]],
)
add("Pad", pads=[0, 1, 1, 0], paddings=[0, 1, 1, 0], constant_value=1, value=1, axes=[0, 1])
add("Range", start=1, limit=7, delta=2)
add("Reshape", shape=[3, 2])
add("ReverseSequence", sequence_lens=[2, 1, 2])
add("Shape", end=2)
add("Slice", starts=[1], ends=[3], axes=[1], steps=[1])
add("Split", split=[1, 2], axis=1, n_outputs=2)
add("Split", opsets=(18, 99), num_outputs=2, n_outputs=2)
add("Squeeze", data=(2, 1, 3), axes=[1])
add("Unsqueeze", axes=[1])
add("Tile", repeats=[1, 2], tiles=2, axis=1, expect=lambda case, x, *_: [np.tile(x, [1, 2])])
add("Transpose", perm=[1, 0])
add(
    "Trilu",
    k=1,
    X=(3, 3),
    expect=lambda case, x, k: [
        np.where(np.triu(x + 9, 1), tensor(x, TensorProto.STRING), "")
        if "string" in case["T"]
        else np.triu(x, 1)
    ],
)
add("Unique", X=[3, 1, 3, 2], axis=0)
add("TensorScatter", past_cache=(2, 3, 2), update=(2, 1, 2), write_indices=[2, 0])

# Control flow and containers.


def branch(numbers):
    def build(case):
        outer = case.batch.feed(held(numbers, case["V"]), case["V"])
        return graph([helper.make_node("Identity", [outer], ["b"])], {}, {"b": case["V"]})

    return build


def swapping_body(case):
    ends = {"go": "tensor(bool)", "a": case["V"], "b": case["V"]}
    return graph([], {"i": "tensor(int64)", **ends}, {k: ends[k] for k in ("go", "b", "a")})


def delaying_body(case):
    """The state becomes the slice, and the old state is the scan output."""
    return graph([], dict.fromkeys("ab", case["V"]), dict.fromkeys("ba", case["V"]))


add("If", cond=0, then_branch=branch([[1]]), else_branch=branch(ROWS), expect=output_holds(ROWS))
add(
    "Loop",
    M=3,
    cond=1,
    v_initial=Several([(2, 3), (2, 3)]),
    body=swapping_body,
    n_outputs=2,
    expect=lambda case, n, go, a, b: [b, a],
)
add(
    "Scan",
    opsets=(9, 99),
    initial_state_and_scan_inputs=Several([(3,), (2, 3)]),
    body=delaying_body,
    num_scan_inputs=1,
    scan_input_axes=[0],
    scan_output_axes=[0],
    scan_input_directions=[0],
    scan_output_directions=[0],
    n_outputs=2,
    expect=lambda case, state, x: [x[1], [state, x[0]]],
)
add(
    "Scan",
    opsets=(8, 8),
    sequence_lens=[2],
    body=delaying_body,
    num_scan_inputs=1,
    initial_state_and_scan_inputs=Several([(1, 3), (1, 2, 3)]),
    directions=[0],
    n_outputs=2,
    expect=lambda case, n, state, x: [x[:, 1], [[state[0], x[0, 0]]]],
)
add("Identity", expect=first_input)
add(
    "Optional",
    input=(2, 3),
    type=lambda case: type_proto(case["V"]),
    expect=first_input,
    where=lambda case: case["O"] == f"optional({case['V']})",
)
add(
    "OptionalGetElement",
    expect=first_input,
    where=lambda case: case["O"] in (case["V"], f"optional({case['V']})"),
)
add("OptionalHasElement", input=(2, 3), expect=[1])
SAME = alike("S", "T")
add("SequenceEmpty", expect=[[]])
add("SequenceConstruct", where=SAME)
add("ConcatFromSequence", axis=0, where=SAME)
add("SequenceAt SequenceErase", position=1, where=SAME)
add("SequenceInsert", tensor=(3,), position=1, where=SAME)
add("SplitToSequence", split=[1, 2], axis=1, where=SAME)
add(
    "SequenceMap",
    additional_inputs=Several([(2, 3)]),
    body=lambda case: graph(
        [],
        {"a": case["S"][4:-1], "b": case["V"].removeprefix("seq(")},
        {"b": case["V"].removeprefix("seq(")},
    ),
    where=alike("S", "V"),
    expect=lambda case, a, b: [b if "seq" in parse(case["V"])[0] else [b, b]],
)

# Recurrence and attention.

for name, n_gates, activations in (
    ("RNN", 1, ["Tanh"]),
    ("GRU", 3, ["HardSigmoid", "Tanh"]),
    ("LSTM", 4, ["HardSigmoid", "Tanh", "Tanh"]),
):
    weights = (np.arange(4 * n_gates).reshape(1, -1, 2) - 2 * n_gates) / 32
    cell = {"initial_c": (1, 1, 2), "P": [[0.25] * 6]} if name == "LSTM" else {}
    add(
        name,
        X=(3, 1, 2),
        W=weights,
        R=-weights,
        B=weights.reshape(1, -1),
        sequence_lens=[2],
        initial_h=(1, 1, 2),
        hidden_size=2,
        clip=3,
        activations=activations,
        direction="forward",  # The default is misspelt in GRU's first version.
        activation_alpha=[0.25],
        activation_beta=[0.5],
        output_sequence=1,
        **cell,
    )
HEADS = (1, 2, 3, 2)
add(
    "Attention",
    Q=(1, 3, 4),
    K=(1, 3, 4),
    V=(1, 3, 4),
    q_num_heads=2,
    kv_num_heads=2,
    scale=0.25,
    attn_mask=lambda case: np.full((3, 6), 1),
    past_key=HEADS,
    past_value=HEADS,
    softmax_precision=1,
)
add("Attention", opsets=(24, 99), X=HEADS, nonpad_kv_seqlen=[2], scale=0.25, n_outputs=1)
add(
    "FlexAttention",
    X=HEADS,
    scale=0.25,
    softmax_precision=1,
    score_mod=identity("tensor(float)"),
    prob_mod=identity("tensor(float)"),
)
add(
    "LinearAttention",
    X=(1, 2, 4),
    past_state=(1, 2, 2, 2),
    decay=-np.ones((1, 2, 4)),
    beta=np.full((1, 2, 2), 0.25),
    q_num_heads=2,
    kv_num_heads=2,
)
add("CausalConvWithState", input=(1, 2, 3), weight=(2, 1, 3), bias=(2,), past_state=(1, 2, 2))
add(
    "RotaryEmbedding",
    X=(1, 2, 4),
    cos_cache=(3, 1),
    sin_cache=(3, 1),
    position_ids=[[2, 0]],
    num_heads=2,
)

# Signals and text.

add("BlackmanWindow HammingWindow HannWindow", size=5)
add("DFT", input=(1, 4, 1), dft_length=4, axis=1)
add("STFT", signal=(1, 8, 1), frame_step=2, window=(4,), frame_length=4)
add(
    "MelWeightMatrix",
    num_mel_bins=2,
    dft_length=16,
    sample_rate=64,
    lower_edge_hertz=0,
    upper_edge_hertz=32,
)
WORDS = ["a b", "c"]
add("RegexFullMatch", X=WORDS, pattern="a.*")
add("StringConcat", X=WORDS)
add("StringNormalizer", X=WORDS, stopwords=["c"], locale="C")
add("StringSplit", X=WORDS, delimiter=" ", maxsplit=1)
GRAMS = {
    "mode": "TFIDF",
    "min_gram_length": 1,
    "max_gram_length": 1,
    "max_skip_count": 0,
    "ngram_counts": [0],
    "ngram_indexes": [0, 1],
    "weights": [2, 3],
}
add("TfIdfVectorizer", X=[1, 2, 1], pool_int64s=[1, 2], where=of_type(T="int32 int64"), **GRAMS)
add("TfIdfVectorizer", X=[1, 2, 1], pool_strings=["1", "2"], where=of_type(T="string"), **GRAMS)

# Chance, with distributions that have one outcome; and training.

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

# ai.onnx.ml. Numbers stand for their own text where the type is string.

NUMBERS, TEXTS = [1, 2], ["1", "2"]
add("ArrayFeatureExtractor", Y=[2, 0])
add("Binarizer", threshold=2)
for target in "float", "int64", "string":
    add(
        "CastMap",
        X=[3, 4],
        cast_to=f"TO_{target.upper()}",
        where=of_type(T2=target),
        expect=lambda case, x: [
            [["3.000000", "4.000000"] if of_type(T1="float", T2="string")(case) else x]
        ],
    )
add(
    "CategoryMapper",
    X=[2, 1],
    cats_int64s=NUMBERS,
    cats_strings=TEXTS[::-1],
    expect=[[1, 2]],
    where=lambda case: case["T1"] != case["T2"],
)
add(
    "DictVectorizer",
    X=[3, 4],
    where=alike("T1", "T2"),
    expect=[[[4, 3]]],
    int64_vocabulary=lambda case: [2, 1] if "(int64," in case["T1"] else None,
    string_vocabulary=lambda case: ["2", "1"] if "(string," in case["T1"] else None,
)
add("FeatureVectorizer", inputdimensions=[3, 3, 3])
add("Imputer", imputed_value_floats=[7], replaced_value_float=2, where=of_type(T="float double"))
add("Imputer", imputed_value_int64s=[7], replaced_value_int64=2, where=of_type(T="int32 int64"))
add(
    "LabelEncoder",
    opsets=(1, 1),
    X=[1, 0],
    classes_strings=["1", "0"],
    expect=[[0, 1]],
    where=lambda case: case["T1"] != case["T2"],
)
for source, target in itertools.product(["float", "int64", "string"], repeat=2):
    lists = {
        f"keys_{source}s": TEXTS if source == "string" else NUMBERS,
        f"values_{target}s": ["3", "4"] if target == "string" else [3, 4],
    }
    add(
        "LabelEncoder",
        opsets=(2, 99),
        X=[2, 1],
        where=of_type(T1=source, T2=target),
        expect=[[4, 3]],
        **lists,
    )
add(
    "LabelEncoder",
    opsets=(4, 99),
    X=[2, 5],
    expect=[[4, 7]],
    keys_tensor=lambda case: tensor(NUMBERS, element(case["T1"])),
    values_tensor=output_tensor([3, 4]),
    default_tensor=output_tensor([7]),
)
add("LinearRegressor", coefficients=[1, 2, 3], intercepts=[4])
add("OneHotEncoder", X=[2, 1], cats_int64s=NUMBERS, where=of_type(T="int32 int64 float double"))
add("OneHotEncoder", X=[2, 1], cats_strings=TEXTS, where=of_type(T="string"))
add("Scaler", offset=[1], scale=[2])
SUPPORT = {
    "support_vectors": [1, 0, 1, 0, 1, 0],
    "coefficients": [0.5, -0.25],
    "rho": [0.25],
    "kernel_params": [1, 0, 1],
}
add("SVMRegressor", n_supports=2, **SUPPORT)
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "nodes_missing_value_tracks_true": [0, 0, 0],
}


def stumps(name, leaf, n_scores, **arguments):
    """Add a stump whose numbers are lists, and one whose numbers are tensors."""
    lists = {
        "nodes_values": [2, 0, 0],
        "nodes_hitrates": [1, 1, 1],
        "base_values": [0.5] * n_scores,
        f"{leaf}_weights": [3, 5],
    }
    tensors = {f"{key}_as_tensor": np.float32(value) for key, value in lists.items()}
    leaves = {
        f"{leaf}_treeids": [0, 0],
        f"{leaf}_nodeids": [1, 2],
        f"{leaf}_ids": [0, n_scores - 1],
    }
    for since, numbers in (1, lists), (3, tensors):
        add(name, opsets=(since, 99), X=ROWS, **STUMP, **leaves, **numbers, **arguments)


stumps("TreeEnsembleRegressor", "target", 1, n_targets=1, expect=[[[3.5], [5.5]]])
for label, key, labels in ("int64", "ints", [1, 2, 3]), ("string", "strings", ["1", "2", "3"]):
    where = of_type(T2=label)
    add(
        "LinearClassifier",
        coefficients=[1, 0, 0, 0, 1, 0, 0, 0, 1],
        intercepts=[0, 0.25, 0.5],
        where=where,
        **{f"classlabels_{key}": labels},
    )
    add(
        "SVMClassifier",
        vectors_per_class=[1, 1],
        prob_a=[-1],
        prob_b=[0.25],
        where=where,
        **SUPPORT,
        **{f"classlabels_{key}": labels[:2]},
    )
    named = {f"classlabels_{label}s": labels}
    stumps(
        "TreeEnsembleClassifier",
        "class",
        3,
        where=where,
        **named,
        expect=[[1, 3], [[3.5, 0.5, 0.5], [0.5, 0.5, 5.5]]],
    )
    add("ZipMap", where=lambda case, label=label: label in case["T"], expect=first_input, **named)
add(
    "TreeEnsemble",
    X=ROWS,
    n_targets=1,
    tree_roots=[0],
    nodes_featureids=[0],
    nodes_modes=np.uint8([6]),
    nodes_splits=output_tensor([0]),
    nodes_hitrates=output_tensor([1]),
    membership_values=output_tensor([1, 2, np.nan]),
    nodes_missing_value_tracks_true=[0],
    nodes_trueleafs=[1],
    nodes_truenodeids=[0],
    nodes_falseleafs=[1],
    nodes_falsenodeids=[1],
    leaf_targetids=[0, 0],
    leaf_weights=output_tensor([3, 5]),
    expect=[[[3], [5]]],
)
