"""The operators of ai.onnx.ml, on nodes that are built directly."""

import tempfile
from pathlib import Path
from statistics import NormalDist

import numpy as np
import onnx
import pytest
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    node_model,
    run_onnxruntime,
    run_reference,
    run_tenon,
    tenon,
)
from onnx import TensorProto, helper, numpy_helper

FEATURE_TYPES = [np.float32, np.float64, np.int32, np.int64]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def ml_model(name, *inputs, opset=1, **attrs):
    """Return a model of one node and its feeds. Attributes set to None are left out."""
    n_outputs = 2 if name.endswith("Classifier") else 1
    return node_model(f"ai.onnx.ml::{name}", inputs, opset=opset, n_outputs=n_outputs, **attrs)


def map_model(name, mapping, **attrs):
    """Like `ml_model`, for a node whose input is a map of Python's ints, floats or strings."""
    codes = {int: TensorProto.INT64, float: TensorProto.FLOAT, str: TensorProto.STRING}
    key, value = next(iter(mapping.items()))
    model, _ = ml_model(name, floats(0), **attrs)
    value_type = helper.make_tensor_type_proto(codes[type(value)], [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(codes[type(key)], value_type))
    return model, [mapping]


def encode_map(mapping):
    def element(value):
        return np.array(value, {float: np.float32, str: object}.get(type(value)))

    proto = onnx.MapProto(values=numpy_helper.from_list(list(map(element, mapping.values()))))
    if all(isinstance(key, str) for key in mapping):
        proto.key_type = TensorProto.STRING
        proto.string_keys.extend(key.encode() for key in mapping)
    else:
        proto.key_type = TensorProto.INT64
        proto.keys.extend(mapping)
    return proto


def decode_map(proto):
    keys = [key.decode() for key in proto.string_keys] or proto.keys
    return dict(zip(keys, (x.item() for x in numpy_helper.to_list(proto.values)), strict=True))


def run_with_maps(model, feeds):
    """Like `run_tenon`, but a feed may be a dict, and a ZipMap's output is a list of dicts."""
    zipped = {node.output[0] for node in model.graph.node if node.op_type == "ZipMap"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        command = ["run", folder / "model.onnx", "--save", folder, "--format", "pb"]
        for i, x in enumerate(feeds):
            proto = encode_map(x) if isinstance(x, dict) else numpy_helper.from_array(x)
            (folder / f"input_{i}.pb").write_bytes(proto.SerializeToString())
            command += ["-i", folder / f"input_{i}.pb"]
        tenon(*command)
        saved = [(folder / f"output_{i}.pb").read_bytes() for i in range(len(model.graph.output))]
    return [
        [decode_map(item) for item in onnx.SequenceProto.FromString(data).map_values]
        if output.name in zipped or output.type.HasField("sequence_type")
        else numpy_helper.to_array(TensorProto.FromString(data))
        for output, data in zip(model.graph.output, saved, strict=True)
    ]


def floats(*values):
    return np.array(values, np.float32)


def strings(*values):
    return np.array(values, object)


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def labels(kind, n, ints_name="classlabels_ints"):
    if kind is str:
        return {"classlabels_strings": [f"class {n - i}" for i in range(n)]}
    return {ints_name: [10 - 3 * i for i in range(n)]}


# Preprocessing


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


# Linear models and SVMs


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


# Trees


def columns(prefix, rows):
    return {f"{prefix}_{name}": [row[name] for row in rows] for name in rows[0]}


def table_forest(rng, prefix, targets, n_trees=9):
    """Attributes for ragged trees over four features, whose leaves weigh each of `targets`."""
    nodes, weights = [], []

    def grow(tree, ids, depth):
        node = {"treeids": tree, "nodeids": next(ids), "modes": "LEAF"}
        node |= {"featureids": rng.integers(4), "values": float(rng.integers(-2, 3))}
        node |= {"truenodeids": 0, "falsenodeids": 0, "missing_value_tracks_true": rng.integers(2)}
        nodes.append(node)
        if depth < 5 and rng.random() < 0.8:
            node["modes"] = MODES[rng.integers(len(MODES))]
            node["falsenodeids"] = grow(tree, ids, depth + 1)
            node["truenodeids"] = grow(tree, ids, depth + 1)
        else:
            leaf = {"treeids": tree, "nodeids": node["nodeids"]}
            weights.extend(leaf | {"ids": i, "weights": rng.normal()} for i in targets)
        return node["nodeids"]

    for tree in range(n_trees):
        grow(tree, iter(range(64)), 0)
    return columns("nodes", nodes) | columns(prefix, weights)


def tree_features(rng, dtype, n_rows=150):
    x = rng.integers(-3, 4, (n_rows, 5)).astype(dtype)
    if x.dtype.kind == "f":
        x[rng.random(x.shape) < 0.1] = np.nan
    return x


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize(("n_targets", "targets"), [(1, [0]), (3, [2, 0])])
def test_tree_regressor_matches_onnxruntime(rng, aggregate, n_targets, targets):
    attrs = table_forest(rng, "target", targets) | {"base_values": normal(rng, n_targets)}
    attrs |= {"n_targets": n_targets, "aggregate_function": aggregate}
    model = ml_model("TreeEnsembleRegressor", tree_features(rng, np.float32), **attrs)
    (expected,) = run_onnxruntime(*model)
    # ONNX Runtime forgets the base value of a target that no leaf names.
    for target in set(range(n_targets)) - set(targets):
        expected[:, target] = attrs["base_values"][target]
    assert_same(run_tenon(*model), [expected])


@pytest.mark.parametrize(("dtype", "transform"), list(zip(FEATURE_TYPES, TRANSFORMS, strict=True)))
@pytest.mark.parametrize("kind", [int, str])
def test_tree_classifier_matches_onnxruntime(rng, dtype, transform, kind):
    attrs = table_forest(rng, "class", range(3)) | labels(kind, 3, "classlabels_int64s")
    attrs |= {"base_values": normal(rng, 3), "post_transform": transform}
    check(*ml_model("TreeEnsembleClassifier", tree_features(rng, dtype), opset=3, **attrs))


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
@pytest.mark.parametrize("base_values", [None, [0.5]])
def test_binary_margins_match_onnxruntime(rng, transform, base_values):
    attrs = table_forest(rng, "class", [0]) | labels(str, 2)
    attrs |= {"base_values": base_values, "post_transform": transform}
    check(*ml_model("TreeEnsembleClassifier", tree_features(rng, np.float32), **attrs))


def stump(prefix="target", **changes):
    """Attributes for one tree: x[0] <= 0.5 ? 0.25 : 0.75."""
    attrs = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3}
    attrs |= {"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [0.5, 0, 0]}
    attrs |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]}
    weights = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [0.25, 0.75]}
    attrs |= {f"{prefix}_{name}": values for name, values in weights.items()}
    attrs |= {"n_targets": 1} if prefix == "target" else {"classlabels_int64s": [5, 7]}
    return attrs | changes


def test_binary_weights_that_are_not_negative_are_probabilities():
    """This is what scikit-learn's forests mean. ONNX Runtime 1.26 takes them for margins."""
    model = ml_model("TreeEnsembleClassifier", floats([0], [1]), **stump("class"))
    assert_same(run_tenon(*model), [np.array([5, 7]), floats([0.75, 0.25], [0.25, 0.75])])


def test_binary_classes_that_both_have_weights_match_the_reference(rng):
    attrs = table_forest(rng, "class", [0, 1]) | labels(int, 2, "classlabels_int64s")
    model = ml_model("TreeEnsembleClassifier", tree_features(rng, np.int64, 20), opset=3, **attrs)
    check(*model, oracle=run_reference)


def test_double_splits_keep_their_precision():
    attrs = stump(nodes_values=None, nodes_values_as_tensor=tensor([1 + 1e-12, 0, 0], np.float64))
    x = np.array([[1 + 0.5e-12], [1 + 2e-12]])
    model = ml_model("TreeEnsembleRegressor", x, opset=3, **attrs)
    assert_same(run_tenon(*model), [floats([0.25], [0.75])])


def test_nan_split_does_not_make_a_number_missing():
    attrs = stump(nodes_values=[np.nan, 0, 0], nodes_missing_value_tracks_true=[1, 0, 0])
    check(*ml_model("TreeEnsembleRegressor", floats([0], [-1], [np.nan]), **attrs))


def test_node_ids_need_not_be_dense_or_in_order():
    attrs = stump(nodes_treeids=[8] * 3, nodes_nodeids=[900, 4, 70], target_treeids=[8, 8])
    attrs |= {"nodes_truenodeids": [70, 0, 0], "nodes_falsenodeids": [4, 0, 0]}
    attrs |= {"target_nodeids": [70, 4]}
    model = ml_model("TreeEnsembleRegressor", floats([0], [1]), **attrs)
    assert_same(run_tenon(*model), [floats([0.25], [0.75])])


@pytest.mark.parametrize("n_rows", [1, 1000])
def test_forest_gives_the_same_bits_on_any_number_of_threads(rng, n_rows):
    attrs = table_forest(rng, "target", [0], n_trees=300)
    x = tree_features(rng, np.float32, n_rows)
    model = ml_model("TreeEnsembleRegressor", x, n_targets=1, **attrs)
    alone = run_tenon(*model, "--threads", 1)
    assert_same(alone, run_onnxruntime(*model), atol=1e-4)
    assert_same(run_tenon(*model, "--threads", 3), alone, rtol=0, atol=0)


def linked_forest(rng, dtype, n_branches=40, n_leaves=12):
    """Attributes of a TreeEnsemble whose three trees share their subtrees."""
    modes = rng.integers(7, size=n_branches)
    sets = [[*rng.permutation(7)[: rng.integers(1, 5)] - 3, np.nan] for _ in modes[modes == 6]]
    attrs = {"tree_roots": [0, 5, 2], "n_targets": 2, "nodes_modes": tensor(modes, np.uint8)}
    attrs["nodes_featureids"] = rng.integers(4, size=n_branches)
    attrs["nodes_splits"] = tensor(rng.integers(-2, 3, n_branches), dtype)
    attrs["nodes_missing_value_tracks_true"] = rng.integers(2, size=n_branches)
    attrs["membership_values"] = tensor(np.concatenate(sets), dtype)
    attrs["leaf_targetids"] = rng.integers(2, size=n_leaves)
    attrs["leaf_weights"] = tensor(rng.integers(-40, 40, n_leaves) / 8, dtype)
    for side in ["true", "false"]:
        later = np.arange(n_branches) + rng.integers(1, 16, n_branches)
        is_leaf = later >= n_branches
        attrs[f"nodes_{side}leafs"] = is_leaf.astype(int)
        attrs[f"nodes_{side}nodeids"] = np.where(is_leaf, later % n_leaves, later)
    return attrs


def walk_linked_forest(model, feeds):
    """TreeEnsemble as specified. The `onnx` evaluator ends a set at a member 0, and hands out the
    sets in the order of its walk, not of the nodes."""
    attrs = {
        a.name: onnx.numpy_helper.to_array(a.t) if a.HasField("t") else a.ints or a.i
        for a in model.graph.node[0].attribute
    }
    members, modes = attrs["membership_values"], attrs["nodes_modes"]
    sets = iter(np.split(members, np.flatnonzero(np.isnan(members)) + 1))
    splits = [next(sets) if mode == 6 else attrs["nodes_splits"][i] for i, mode in enumerate(modes)]
    tests = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal, np.isin]
    (x,), roots = feeds, attrs["tree_roots"]
    y = np.zeros((len(x), attrs["n_targets"]))
    for row, scores in zip(x, y, strict=True):
        for at in roots:
            is_leaf = False
            while not is_leaf:
                value = row[attrs["nodes_featureids"][at]]
                holds = tests[modes[at]](value, splits[at])
                # As in both oracles, a NaN passes BRANCH_NEQ even without this flag.
                holds |= np.isnan(value) and attrs["nodes_missing_value_tracks_true"][at] == 1
                side = "nodes_true" if holds else "nodes_false"
                is_leaf, at = attrs[side + "leafs"][at], attrs[side + "nodeids"][at]
            scores[attrs["leaf_targetids"][at]] += attrs["leaf_weights"][at]
    return [(y if attrs["aggregate_function"] == 1 else y / len(roots)).astype(x.dtype)]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("aggregate", [0, 1])
def test_tree_ensemble_matches_a_plain_walk(rng, dtype, aggregate):
    attrs = linked_forest(rng, dtype) | {"aggregate_function": aggregate}
    model = ml_model("TreeEnsemble", tree_features(rng, dtype), opset=5, **attrs)
    check(*model, oracle=walk_linked_forest, atol=4e-3 if dtype is np.float16 else 1e-6)


def chain(n, **changes):
    """Attributes of a TreeEnsemble of depth `n` that gives the first i with x[0] <= i, or `n`."""
    attrs = {"tree_roots": [0], "n_targets": 1, "nodes_featureids": [0] * n}
    attrs |= {"nodes_modes": tensor([0] * n, np.uint8), "nodes_splits": tensor(range(n), "f")}
    attrs |= {"nodes_truenodeids": range(n), "nodes_trueleafs": [1] * n}
    attrs |= {"nodes_falsenodeids": range(1, n + 1), "nodes_falseleafs": [0] * (n - 1) + [1]}
    attrs |= {"leaf_targetids": [0] * (n + 1), "leaf_weights": tensor(range(n + 1), "f")}
    return attrs | {"opset": 5} | changes


def test_depth_has_no_limit():
    model = ml_model("TreeEnsemble", floats([-1], [70000.5], [1e9]), **chain(100_000))
    assert_same(run_tenon(*model), [floats([0], [70001], [100_000])], rtol=0)


def test_tree_ensemble_numbers_its_transforms():
    model = ml_model("TreeEnsemble", floats([0], [1]), **chain(2, post_transform=2))
    assert_same(run_tenon(*model), [floats([0.5], [1 / (1 + np.exp(-1))])])


# Bad nodes and data

ROW = floats([1, 2])
SVC = {"support_vectors": [1.0] * 4, "coefficients": [1.0, -1], "rho": [0.0], **labels(int, 2)}
SVC |= {"vectors_per_class": [1, 1]}
REGRESSOR, ENSEMBLE = "TreeEnsembleRegressor", "TreeEnsemble"


@pytest.mark.parametrize(
    ("name", "attrs", "message"),
    [
        (REGRESSOR, stump(nodes_truenodeids=[0, 0, 0]), "1 of the 1 branches .* cycle"),
        (REGRESSOR, stump(nodes_falsenodeids=[9, 0, 0]), r"nodeids\[0\] is 9, but tree 0 has no"),
        (REGRESSOR, stump(nodes_nodeids=[0, 1, 1]), "items 1 and 2 are equal"),
        (REGRESSOR, stump(nodes_featureids=[2, 0, 0]), r"reads 3 features.*\[1,2\]"),
        (REGRESSOR, stump(nodes_featureids=[-1, 0, 0]), r"featureids\[0\] is -1"),
        (REGRESSOR, stump(nodes_modes=["UP", "LEAF", "LEAF"]), 'unknown mode "UP"'),
        (REGRESSOR, stump(nodes_values=[0.5]), "nodes_values has 1 values, but must have 3"),
        (REGRESSOR, stump(target_ids=[0, 1]), r"target_ids\[1\] is 1, outside .*\[0, 1\)"),
        (REGRESSOR, stump(target_treeids=[0, 4]), "tree 4 has no such node"),
        (REGRESSOR, stump(base_values=[1.0, 2]), "base_values has 2 values"),
        (REGRESSOR, stump(n_targets=-3), "n_targets is -3"),
        ("TreeEnsembleClassifier", stump("class", **labels(str, 2)), "but not both"),
        (ENSEMBLE, chain(3, nodes_falsenodeids=[1, 0, 3]), "cycle"),
        (ENSEMBLE, chain(2, tree_roots=[2]), r"tree_roots\[0\] is 2"),
        (ENSEMBLE, chain(2, nodes_truenodeids=[0, 3]), r"truenodeids\[1\] is 3"),
        (ENSEMBLE, chain(2, nodes_modes=tensor([0, 7], np.uint8)), r"modes\[1\] is 7"),
        (ENSEMBLE, chain(2, nodes_modes=tensor([0, 6], np.uint8)), "no set for node 1"),
        (ENSEMBLE, chain(2, nodes_splits=tensor(["a", "b"], object)), "holds string"),
        (ENSEMBLE, chain(2, post_transform=5), "post_transform is 5"),
        (ENSEMBLE, chain(2, aggregate_function=4), "aggregate_function is 4"),
        ("LinearRegressor", {"coefficients": [1.0]}, r"reads 1 features.*\[1,2\]"),
        ("LinearRegressor", {"coefficients": [1.0] * 3, "targets": 2}, "3 values .* 2 equal rows"),
        ("LinearRegressor", {"coefficients": [1.0], "targets": 0}, "0 equal rows"),
        ("LinearClassifier", {"coefficients": [1.0] * 2}, "classlabels_ints"),
        ("SVMClassifier", SVC | {"vectors_per_class": [3, -1]}, r"per_class\[1\] is -1"),
        ("SVMClassifier", SVC | {"coefficients": [1.0]}, "coefficients has 1 values"),
        ("SVMClassifier", SVC | {"prob_a": [1.0]}, "prob_b has 0 values"),
        ("SVMRegressor", {"coefficients": [1.0], "n_supports": -2}, "-2 equal rows"),
        ("Scaler", {"scale": [1.0] * 3}, r"scale has 3 values.*\[1,2\]"),
        ("Imputer", {"imputed_value_int64s": [1]}, "imputed_value_floats has 0 values"),
        ("FeatureVectorizer", {"inputdimensions": [-2]}, r"inputdimensions\[0\] is -2"),
        ("OneHotEncoder", {"cats_int64s": [1], "zeros": 0}, "element 1, 2, is in no category"),
        ("OneHotEncoder", {"cats_strings": ["a"]}, "holds string, but the input holds float32"),
        ("LabelEncoder", {"opset": 2, "keys_floats": [1.0, 2], "values_int64s": [1]}, "have 2"),
        ("ZipMap", labels(str, 3), r"rows of 3 values.*\[1,2\]"),
    ],
)
def test_a_bad_node_is_refused_with_its_values(name, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*ml_model(name, ROW, dynamic=True, **attrs))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ml_model("ArrayFeatureExtractor", ROW, np.array([0, 2])), r"index 2 .*\[1,2\]"),
        (ml_model("ArrayFeatureExtractor", ROW, np.array([-1])), "index -1"),
        (ml_model("FeatureVectorizer", ROW, ROW.T, inputdimensions=[2, 1]), r"\[2,1\].* 1 rows"),
        (ml_model("LinearRegressor", ROW[None], coefficients=[1.0, 1]), r"rank 1 or 2.*\[1,1,2\]"),
        (map_model("CastMap", {4: 1.0}, map_form="SPARSE", max_map=4), "key 4 .* max_map 4"),
        (map_model("CastMap", {0: "many"}), '"many" is no float32'),
        (map_model("DictVectorizer", {1: 1.0}, string_vocabulary=["a"]), "input holds int64"),
    ],
)
def test_bad_data_is_refused_with_its_values(model, message):
    with pytest.raises(TenonError, match=message):
        run_with_maps(*model)
