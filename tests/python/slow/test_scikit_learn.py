"""Models as skl2onnx converts them give scikit-learn's own answers."""

import numpy as np
import pytest
from arrays import normal
from harness import assert_same, run_onnxruntime
from ml_models import run_with_maps
from skl2onnx import to_onnx
from skl2onnx.common import tree_ensemble
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import (
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_extraction,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

N_TRAINING_ROWS = 150
LABELS = {
    "two ints": np.array([5, -2]),
    "two strings": np.array(["yes", "no"]),
    "four ints": np.array([3, 10, 7, 0]),
    "three strings": np.array(["cat", "ant", "bee"]),
}


@pytest.fixture(autouse=True)
def _flags_as_ints(monkeypatch):
    """skl2onnx 1.20 puts bools in a list of ints for histogram boosting, which protobuf refuses."""
    add_node = tree_ensemble.add_node

    def add_node_with_int(*args, nodes_missing_value_tracks_true=0, **options):
        flag = int(nodes_missing_value_tracks_true)
        add_node(*args, nodes_missing_value_tracks_true=flag, **options)

    monkeypatch.setattr(tree_ensemble, "add_node", add_node_with_int)


def name_of(estimator):
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    return "-".join(type(step).__name__ for step in steps)


def fit(estimator, x, y=None):
    """Return a seeded copy of `estimator` fitted to the first rows, and the other rows of `x`."""
    estimator = clone(estimator)
    estimator.set_params(**{key: 0 for key in estimator.get_params() if "random_state" in key})
    estimator.fit(x[:N_TRAINING_ROWS], None if y is None else y[:N_TRAINING_ROWS])
    return estimator, x[N_TRAINING_ROWS:]


def classes_of(rng, x, labels):
    scores = np.nan_to_num(x) @ normal(rng, x.shape[1], len(labels))
    return labels[(scores + normal(rng, *scores.shape)).argmax(1)]


def assert_close(actual, expected, atol=2e-5):
    np.testing.assert_allclose(actual.ravel(), np.ravel(expected), rtol=1e-4, atol=atol)


def assert_classifies(estimator, model, feeds, x, atol=2e-5):
    """`model` must give the labels, then a map from each class to its probability."""
    labels, maps = run_with_maps(model, feeds)
    assert labels.tolist() == estimator.predict(x).tolist()
    probabilities = np.array([[row[key] for key in estimator.classes_.tolist()] for row in maps])
    assert_close(probabilities, estimator.predict_proba(x), atol)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(11),
        ensemble.ExtraTreesClassifier(8, max_depth=5),
        ensemble.GradientBoostingClassifier(n_estimators=15),
        ensemble.AdaBoostClassifier(n_estimators=5),
        ensemble.BaggingClassifier(n_estimators=5),
        linear_model.LogisticRegression(),
        linear_model.SGDClassifier(loss="log_loss", alpha=0.1),
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        naive_bayes.GaussianNB(),
        # Not weights="distance": skl2onnx 1.20 clamps negated distances, so all weigh the same.
        neighbors.KNeighborsClassifier(3),
        neural_network.MLPClassifier((8,), solver="lbfgs", alpha=1, max_iter=2000),
        svm.SVC(probability=True),
        svm.NuSVC(nu=0.1, kernel="poly", probability=True),
        make_pipeline(
            preprocessing.StandardScaler(), decomposition.PCA(4), linear_model.LogisticRegression()
        ),
    ],
    ids=name_of,
)
def test_classifier_gives_the_same_labels_and_probabilities(rng, estimator, labels):
    x = normal(rng, 250, 6)
    estimator, x = fit(estimator, x, classes_of(rng, x, LABELS[labels]))
    assert_classifies(estimator, to_onnx(estimator, x[:1]), [x], x)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(kernel="linear"),
        svm.SVC(kernel="sigmoid"),
        svm.LinearSVC(),
        linear_model.RidgeClassifier(),
    ],
    ids=name_of,
)
def test_classifier_without_probabilities_gives_the_same_labels(rng, estimator, labels):
    x = normal(rng, 250, 6)
    estimator, x = fit(estimator, x, classes_of(rng, x, LABELS[labels]))
    model = to_onnx(estimator, x[:1])
    outputs = run_with_maps(model, [x])
    assert outputs[0].tolist() == estimator.predict(x).tolist()
    assert_same(outputs, run_onnxruntime(model, [x]), atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "n_targets"),
    [
        (tree.DecisionTreeRegressor(), 1),
        (ensemble.RandomForestRegressor(10), 3),
        (ensemble.ExtraTreesRegressor(10), 1),
        (ensemble.GradientBoostingRegressor(n_estimators=20), 1),
        (ensemble.HistGradientBoostingRegressor(max_iter=20), 1),
        (ensemble.AdaBoostRegressor(n_estimators=5), 1),
        (linear_model.LinearRegression(), 3),
        (linear_model.Lasso(0.1), 1),
        (svm.SVR(), 1),
        (svm.NuSVR(kernel="poly"), 1),
        (svm.LinearSVR(max_iter=100_000), 1),
    ],
    ids=lambda value: value if isinstance(value, int) else name_of(value),
)
def test_regressor_gives_the_same_values(rng, estimator, n_targets):
    x = normal(rng, 250, 6)
    estimator, x = fit(estimator, x, np.sin(x @ normal(rng, 6, n_targets)).squeeze())
    (y,) = run_with_maps(to_onnx(estimator, x[:1]), [x])
    assert_close(y, estimator.predict(x))


@pytest.mark.parametrize(
    "estimator", [ensemble.IsolationForest(n_estimators=6), svm.OneClassSVM(nu=0.2)], ids=name_of
)
def test_outlier_detector_gives_the_same_verdicts_and_scores(rng, estimator):
    estimator, x = fit(estimator, normal(rng, 250, 6))
    model = to_onnx(estimator, x[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    verdicts, scores = run_with_maps(model, [x])
    assert verdicts.ravel().tolist() == estimator.predict(x).tolist()
    assert_close(scores, estimator.decision_function(x))


@pytest.mark.parametrize(
    "estimator",
    [
        preprocessing.Binarizer(threshold=0.3),
        preprocessing.KBinsDiscretizer(
            3, encode="onehot-dense", quantile_method="averaged_inverted_cdf"
        ),
        preprocessing.MaxAbsScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.Normalizer("l1"),
        preprocessing.Normalizer("l2"),
        preprocessing.PolynomialFeatures(),
        preprocessing.RobustScaler(),
        feature_selection.VarianceThreshold(1),
        cluster.KMeans(3),
    ],
    ids=name_of,
)
def test_transformer_gives_the_same_features(rng, estimator):
    estimator, x = fit(estimator, normal(rng, 250, 6))
    assert_close(run_with_maps(to_onnx(estimator, x[:1]), [x])[-1], estimator.transform(x))


@pytest.mark.parametrize(
    "encoder",
    [
        preprocessing.OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
        preprocessing.OneHotEncoder(sparse_output=False, drop="first"),
        preprocessing.OrdinalEncoder(),
    ],
    ids=name_of,
)
@pytest.mark.parametrize("labels", ["four ints", "three strings"])
def test_encoder_gives_the_same_codes(rng, encoder, labels):
    encoder, x = fit(encoder, rng.choice(LABELS[labels], (200, 3)))
    (codes,) = run_with_maps(to_onnx(encoder, x[:1]), [x])
    assert_close(codes, encoder.transform(x))


@pytest.mark.parametrize("labels", LABELS)
def test_histogram_boosting_routes_missing_values(rng, labels):
    x = normal(rng, 250, 6)
    x[rng.random(x.shape) < 0.1] = np.nan
    estimator = ensemble.HistGradientBoostingClassifier(max_iter=15)
    estimator, x = fit(estimator, x, classes_of(rng, x, LABELS[labels]))
    assert_classifies(estimator, to_onnx(estimator, x[:1]), [x], x)


@pytest.mark.parametrize("labels", LABELS)
def test_pipeline_imputes_scales_and_selects_columns(rng, labels):
    x = normal(rng, 250, 6)
    x[rng.random(x.shape) < 0.1] = np.nan
    pipeline = make_pipeline(
        compose.make_column_transformer(
            (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), [0, 3]),
            (make_pipeline(impute.SimpleImputer(), preprocessing.Normalizer()), [1, 2, 5]),
        ),
        linear_model.LogisticRegression(),
    )
    pipeline, x = fit(pipeline, x, classes_of(rng, x, LABELS[labels]))
    assert_classifies(pipeline, to_onnx(pipeline, x[:1]), [x], x)


def test_pipeline_classifies_text_by_tf_idf(rng):
    words = rng.choice(["red", "Green", "blue", "cyan", "teal", "pink", "grey"], (200, 6))
    texts = np.array([" ".join(row) for row in words], object)
    pipeline = make_pipeline(
        feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2)),
        linear_model.LogisticRegression(),
    )
    pipeline, texts = fit(pipeline, texts, words[:, 0])
    model = to_onnx(pipeline, initial_types=[("text", StringTensorType([None, 1]))])
    assert_classifies(pipeline, model, [texts[:, None]], texts)


def test_pipeline_takes_a_dictionary(rng):
    rows = [dict(zip("abc", row.tolist(), strict=True)) for row in normal(rng, 150, 3)]
    pipeline = make_pipeline(feature_extraction.DictVectorizer(), linear_model.Ridge())
    pipeline, _ = fit(pipeline, rows, [row["a"] - 2 * row["c"] for row in rows])
    features = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    row = {"c": 0.5, "a": 2.0, "unseen": 1.0}
    (y,) = run_with_maps(to_onnx(pipeline, initial_types=[("row", features)]), [row])
    assert_close(y, pipeline.predict([row]))
