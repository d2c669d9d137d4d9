"""ai.onnx.ml. Numbers stand for their own text where the type is string."""

import itertools

import numpy as np
from schema_values import element, tensor

from .registry import ROWS, add, alike, first_input, of_type, output_tensor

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
