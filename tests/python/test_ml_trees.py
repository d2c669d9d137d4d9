"""The tree ensembles of ai.onnx.ml."""

import numpy as np
import onnx
import pytest
from arrays import normal
from harness import (
    assert_same,
    check,
    run_onnxruntime,
    run_reference,
    run_tenon,
)
from ml_models import (
    FEATURE_TYPES,
    MODES,
    TRANSFORMS,
    chain,
    floats,
    labels,
    ml_model,
    stump,
    tensor,
)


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


def test_depth_has_no_limit():
    model = ml_model("TreeEnsemble", floats([-1], [70000.5], [1e9]), **chain(100_000))
    assert_same(run_tenon(*model), [floats([0], [70001], [100_000])], rtol=0)


def test_tree_ensemble_numbers_its_transforms():
    model = ml_model("TreeEnsemble", floats([0], [1]), **chain(2, post_transform=2))
    assert_same(run_tenon(*model), [floats([0.5], [1 / (1 + np.exp(-1))])])
