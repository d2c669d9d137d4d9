"""The operators of tflite_ops, each as a lone node, against LiteRT's reference kernels."""

import numpy as np
import onnx
import pytest
from harness import BUILD, TenonError, assert_same, compiled_opcodes, node_model, run_tenon, tenon
from onnx import numpy_helper
from tflite_models import NONE, RELU, RELU6, RELU_N1_TO_1, SIGN_BIT, TANH, Model, litert

F = np.float32


def node(name, inputs, fed=(0,), **arguments):
    constants = [i for i in range(len(inputs)) if i not in fed]
    return node_model(f"tflite::{name}", inputs, opset=1, constants=constants, **arguments)


def run(name, inputs, **arguments):
    return run_tenon(*node(name, inputs, **arguments))


def check(name, inputs, outputs=None, *, fed=(0,), variables=(), dynamic=False, **options):
    """With `variables`, a second run must agree too, from the state that the first has left."""
    model = Model()
    tensors = [
        model.variable(F, x.shape) if i in variables else model.input(x) if i in fed else x
        for i, x in enumerate(inputs)
    ]
    model.returns(model.op(name, tensors, outputs or [inputs[0].dtype], **options))
    interpreter = litert(model)
    n_results = len(model.table.outputs)
    inputs = list(inputs)
    for _ in range(2 if variables else 1):
        for index, x in zip(model.table.inputs, model.feeds, strict=True):
            interpreter.set_tensor(index, x)
        interpreter.invoke()
        n_outputs = n_results + len(variables)
        got = run(
            name, inputs, fed=(*fed, *variables), n_outputs=n_outputs, dynamic=dynamic, **options
        )
        assert_same(got[:n_results], [interpreter.get_tensor(y) for y in model.table.outputs])
        for i, state in zip(variables, got[n_results:], strict=True):
            assert state.shape == inputs[i].shape
            inputs[i] = state


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_atan2_covers_all_quadrants_and_both_zeros(dtype):
    y, x = np.meshgrid(*[np.array([-2, -0.0, 0, 0.5, np.inf], dtype)] * 2)
    check("ATAN2", [y, x], fed=(0, 1))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
def test_floor_div_of_integers_rounds_down(dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, -7, -6, 0, 6, 7, limits.max], dtype)[:, None]
    check("FLOOR_DIV", [a, np.array([-3, 1, 2, 3, limits.min, limits.max], dtype)], fed=(0, 1))


def test_floor_div_of_floats_does_not_round_the_quotient_first():
    check("FLOOR_DIV", [F([1, -1, 7.5, -7.5]), F([0.1, 0.1, 2, 2])], fed=(0, 1))


def test_quantize_rounds_ties_away_from_zero_and_saturates():
    x = F([-1e9, -2.5, -1.5, -0.5, -0.49999997, 0.49999997, 0.5, 1.4999999, 2.5, 200]) / 4
    expected = np.int8([-128, 0, 1, 2, 3, 3, 4, 4, 6, 127])
    assert_same(run("QUANTIZE", [x, F(0.25), np.int8(3)]), [expected])


def test_quantize_takes_a_scale_for_each_slice():
    x = np.full((2, 2, 3), 5, F)
    got = run("QUANTIZE", [x, F([2, 10]), np.int16([0, 100])], axis=1)
    assert_same(got, [np.broadcast_to(np.int16([[3], [101]]), x.shape)])


def test_rope_turns_each_pair_by_its_angle(normal):
    x, angles = normal(2, 3, 5, 8), normal(1, 1, 5, 4)
    turned = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * angles)
    got = run("ROPE", [x, np.tile(np.sin(angles), 2), np.tile(np.cos(angles), 2)])
    assert_same(got, [np.concatenate([turned.real, turned.imag], -1)])


@pytest.mark.parametrize("starts", [[0, 1, 1], [-4, 9, 2]])
def test_dynamic_update_slice_clamps_its_starts(normal, starts):
    inputs = [normal(3, 4, 5), normal(2, 2, 3), np.int32(starts)]
    check("DYNAMIC_UPDATE_SLICE", inputs, fed=(0, 1, 2))


def test_hashtable_lookup_gives_zeros_for_a_miss(normal):
    inputs = [np.int32([7, -2, 3, 99, -11]), np.int32([-11, 0, 7, 99]), normal(4, 3)]
    check("HASHTABLE_LOOKUP", inputs, [F, np.uint8])


def test_hashtable_lookup_gives_an_empty_string_for_a_miss():
    inputs = [np.int32([5, 4]), np.int32([1, 5]), np.array(["a", "bc"], object)]
    got = run("HASHTABLE_LOOKUP", inputs, n_outputs=2)
    assert_same(got, [np.array(["bc", ""], object), np.uint8([1, 0])])


def test_stateless_random_uniform_has_the_bits_of_tensorflow():
    (got,) = run("StatelessRandomUniform", [np.int32([2, 3]), np.int32([7, -42])], fed=(1,))
    # From tf.raw_ops.StatelessRandomUniform, times 2^23.
    assert (got * 2**23).tolist() == [[6114695, 5752867, 4520516], [6396941, 89500, 7784013]]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "block", "margins"),
    [((6, 5, 4, 3), [2, 3], [[1, 0], [0, 2]]), ((3, 4, 2), [3], [[1, 1]])],
)
def test_blocks_move_between_space_and_batch(normal, shape, block, margins, dynamic):
    inputs = [normal(*shape), np.int32(block), np.int32(margins)]
    for name in ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"):
        check(name, inputs, fed=(0, 1, 2) if dynamic else (0,), dynamic=dynamic)


@pytest.mark.parametrize("half_pixel_centers", [0, 1])
@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("size", [[82, 13], [1, 49]])
def test_nearest_resize_picks_the_same_pixels(normal, size, align_corners, half_pixel_centers):
    check(
        "RESIZE_NEAREST_NEIGHBOR",
        [normal(2, 2, 26, 3), np.int32(size)],
        dynamic=size[0] == 1,
        align_corners=align_corners,
        half_pixel_centers=half_pixel_centers,
    )


@pytest.mark.parametrize("activation", [NONE, RELU, RELU_N1_TO_1, RELU6, TANH])
def test_rnn_carries_its_state(normal, activation):
    inputs = [4 * normal(2, 3), normal(5, 3), normal(5, 5), normal(5), np.zeros((2, 5), F)]
    check("RNN", inputs, variables=[4], fused_activation_function=activation)


@pytest.mark.parametrize("time_major", [0, 1])
def test_sequence_rnn_carries_its_state(normal, time_major):
    state = np.zeros((4 if time_major else 2, 5), F)
    inputs = [normal(2, 4, 3), normal(5, 3), normal(5, 5) / 2, normal(5), state]
    options = {"fused_activation_function": TANH, "time_major": time_major}
    check("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, variables=[4], dynamic=time_major, **options)


@pytest.mark.parametrize(("rank", "memory"), [(1, 1), (2, 4)])
def test_svdf_weighs_what_it_remembers(normal, rank, memory):
    bias = normal(6 // rank) if rank > 1 else None
    inputs = [normal(2, 3), normal(6, 3), normal(6, memory), bias, np.zeros((2, 6 * memory), F)]
    check("SVDF", inputs, variables=[4], rank=rank, fused_activation_function=RELU)


def lstm_layer(normal, features, batch=2):
    """The parameters, the states and the norm coefficients of a layer of 5 cells on 3 inputs."""
    n_outputs = 4 if "projection" in features else 5

    def gates(*shape, count=4, feature=""):
        if feature not in features:
            return [None] * count
        return [None if i == 0 and "coupled" in features else normal(*shape) for i in range(count)]

    recurrent = gates(5) if "diagonal" in features else gates(5, n_outputs)
    parameters = gates(5, 3) + recurrent + gates(5, count=3, feature="peephole") + gates(5)
    parameters += [normal(4, 5), normal(4)] if "projection" in features else [None, None]
    states = [np.zeros((batch, n_outputs), F), np.zeros((batch, 5), F)]
    return parameters, states, gates(5, feature="norm") if "norm" in features else []


def lstm_options(features):
    return {
        "fused_activation_function": RELU6 if "relu6" in features else TANH,
        "cell_clip": 0.6 if "clip" in features else 0.0,
        "proj_clip": 0.8 if "clip" in features else 0.0,
    }


STANDARD_LSTMS = ["", "clip", "coupled peephole clip"]
OTHER_LSTMS = ["relu6", "projection", "norm", "coupled peephole projection norm clip"]


@pytest.mark.parametrize("features", STANDARD_LSTMS + OTHER_LSTMS)
def test_lstm_takes_one_step(normal, features):
    parameters, states, norms = lstm_layer(normal, features)
    inputs = [normal(2, 3), *parameters, *states, *norms]
    check("LSTM", inputs, variables=[18, 19], **lstm_options(features))


@pytest.mark.parametrize("time_major", [0, 1])
@pytest.mark.parametrize("features", [*STANDARD_LSTMS, *OTHER_LSTMS, "peephole norm", "diagonal"])
def test_sequence_lstm_has_every_feature(normal, features, time_major):
    parameters, states, norms = lstm_layer(normal, features, 4 if time_major else 2)
    check(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [normal(2, 4, 3), *parameters, *states, *norms],
        variables=[18, 19],
        dynamic=time_major,
        time_major=time_major,
        diagonal_recurrent_tensors=int("diagonal" in features),
        **lstm_options(features),
    )


@pytest.mark.parametrize("features", STANDARD_LSTMS)
def test_a_plain_lstm_runs_on_the_standard_kernel(normal, features):
    parameters, states, _ = lstm_layer(normal, features)
    inputs = [normal(2, 4, 3), *parameters, *states]
    model, _ = node("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, **lstm_options(features))
    assert {"LSTM", "tenon::ClippedLSTM"} & set(compiled_opcodes(model))


@pytest.mark.parametrize("merges", [0, 1])
@pytest.mark.parametrize("features", ["clip", "projection peephole", "aux", "aux weighed coupled"])
def test_bidirectional_lstm_sweeps_both_ways(normal, features, merges):
    forward, backward = (lstm_layer(normal, features, 4 if merges else 2) for _ in range(2))
    aux = [normal(2, 4, 3) if "aux" in features else None]
    aux += [normal(5, 3) if "weighed" in features and i % 4 else None for i in range(8)]
    check(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        [normal(2, 4, 3), *forward[0], *backward[0], *forward[1], *backward[1], *aux],
        [F] * (2 - merges),
        variables=[35, 36, 37, 38],
        merge_outputs=merges,
        time_major=merges,
        **lstm_options(features),
    )


DETECTION = {
    "max_detections": 8,
    "max_classes_per_detection": 1,
    "num_classes": 4,
    "nms_score_threshold": 0.25,
    "nms_iou_threshold": 0.25,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


@pytest.mark.parametrize("n_scores", [4, 5])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_classes_per_detection": 3},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 1},
    ],
)
def test_detection_keeps_the_same_boxes(rng, normal, options, n_scores):
    anchors = np.hstack([rng.random((200, 2)), rng.uniform(0.2, 0.6, (200, 2))]).astype(F)
    inputs = [normal(1, 200, n_scores), rng.random((1, 200, n_scores), F), anchors]
    check("TFLite_Detection_PostProcess", inputs, [F] * 4, fed=(0, 1), **DETECTION | options)


@pytest.mark.parametrize("is_regular", [0, 1])
def test_detection_passes_the_checks_of_a_plugin(rng, normal, tmp_path, is_regular):
    inputs = [normal(1, 30, 4), rng.random((1, 30, 5), F), rng.random((30, 4), F)]
    options = DETECTION | {"use_regular_nms": is_regular, "max_classes_per_detection": 2}
    model, feeds = node("TFLite_Detection_PostProcess", inputs, (0, 1, 2), n_outputs=4, **options)
    data = tmp_path / "boxes/test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(model, data.parent / "model.onnx")
    for kind, arrays in (("input", feeds), ("output", run_tenon(model, feeds))):
        for i, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{kind}_{i}.pb")
    done = tenon("conform", "--plugin", BUILD / "tflite_ops.so", "--filter", "*boxes", tmp_path)
    assert done.stdout.endswith(" passed, 0 failed\n")
    assert "\n0 passed" not in f"\n{done.stdout}"


def ones(*shape):
    return np.ones(shape, F)


RNN_INPUTS = [ones(1, 2), ones(3, 2), ones(3, 3), ones(3), ones(1, 3)]
LSTM_INPUTS = [ones(1, 1)] * 9 + [None] * 3 + [ones(1)] * 4 + [None] * 2 + [ones(1, 1)] * 2


@pytest.mark.parametrize(
    ("name", "inputs", "options", "message"),
    [
        ("ROPE", [ones(1, 4)] * 3, {"mode": 1}, "mode 1 is not supported"),
        ("ROPE", [ones(1, 3)] * 3, {}, "must be even"),
        ("RNN", RNN_INPUTS, {"fused_activation_function": SIGN_BIT}, "5 is not supported"),
        ("LSTM", [*LSTM_INPUTS[:5], None, *LSTM_INPUTS[6:]], {}, "input 5 is missing"),
        ("LSTM", [*LSTM_INPUTS, None, None, ones(1)], {}, "input 22 is given"),
        ("SPACE_TO_BATCH_ND", [ones(1, 3, 1), [2], [[0, 0]]], {}, "3, no multiple of 2"),
        ("BATCH_TO_SPACE_ND", [ones(2, 3, 1), [0], [[0, 0]]], {}, "blocks of 0"),
        ("BATCH_TO_SPACE_ND", [ones(2, 3, 1), [2], [[4, 3]]], {}, "crop 7 from the 6"),
        ("DYNAMIC_UPDATE_SLICE", [ones(2), ones(3), [0]], {}, "does not fit"),
        ("HASHTABLE_LOOKUP", [[1], [2, 1], ones(2)], {"n_outputs": 2}, "1 follows 2"),
        (
            "TFLite_Detection_PostProcess",
            [ones(1, 2, 4), ones(1, 2, 3), ones(2, 4)],
            DETECTION | {"n_outputs": 4},
            "there are 4 classes",
        ),
    ],
)
def test_bad_nodes_are_refused_by_cause(name, inputs, options, message):
    with pytest.raises(TenonError, match=message):
        run(name, [np.int32(x) if isinstance(x, list) else x for x in inputs], **options)


def test_the_operator_itself_refuses_the_basic_lstm(normal):
    parameters, states, _ = lstm_layer(normal, "")
    with pytest.raises(TenonError, match="only the FULL kernel_type"):
        run("LSTM", [normal(2, 3), *parameters, *states], kernel_type=1)


def test_svdf_refuses_the_state_of_another_batch_though_it_keeps_none_of_it():
    model = node_model(
        "tflite::SVDF", [ones(2, 3), ones(4, 3), ones(4, 1), None, ones(1, 4)], opset=1
    )
    with pytest.raises(TenonError, match=r"state.*\[1,4\]"):
        run_tenon(*model)
