"""Bad nodes of ai.onnx.ml, and bad data for good ones."""

import numpy as np
import pytest
from harness import (
    TenonError,
    run_tenon,
)
from ml_models import chain, floats, labels, map_model, ml_model, run_with_maps, stump, tensor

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
