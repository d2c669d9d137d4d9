"""Whole models, as their exporters write them, agree with ONNX Runtime."""

import collections
import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from harness import tenon
from huggingface_hub import hf_hub_download
from mutants import all_nodes
from onnx import numpy_helper
from PIL import Image
from scipy.signal import resample_poly
from sklearn.datasets import load_sample_image
from transformers import AutoTokenizer, WhisperFeatureExtractor

from tools.zoo import trained
from tools.zoo.cache import model_path

# The error allowed in an output, as a share of its largest magnitude.
TOLERANCE = 1e-4

SENTENCES = [
    "A tenon fits into a mortise.",
    "Yes.",
    "The carpenter cut the joint by hand, glued it, and left the frame in clamps overnight.",
    "Oak is harder than pine, and takes longer to dry.",
]


def save_tensors(folder, stem, arrays):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{stem}_{i}.pb" for i in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        onnx.save_tensor(numpy_helper.from_array(array), path)
    return paths


def peak(array):
    return np.abs(array).max()


class Model:
    """One recipe's model in both runtimes. Feeds are lists, in the order of its inputs."""

    def __init__(self, name, folder):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        self.path = model_path(name)
        self.folder = folder
        self.peer = onnxruntime.InferenceSession(self.path, options)

    def count_operators(self):
        nodes = all_nodes(onnx.load(self.path, load_external_data=False).graph)
        return collections.Counter(f"{n.domain}::{n.op_type}".removeprefix("::") for n in nodes)

    def run_peer(self, feeds):
        names = [value.name for value in self.peer.get_inputs()]
        return self.peer.run(None, dict(zip(names, feeds, strict=True)))

    def run(self, feeds):
        inputs = [f"--input={path}" for path in save_tensors(self.folder, "input", feeds)]
        tenon("run", self.path, *inputs, "--save", self.folder)
        return [
            np.load(self.folder / f"output_{i}.npy") for i in range(len(self.peer.get_outputs()))
        ]

    def check(self, feeds):
        """Return Tenon's outputs, which must agree with the peer's."""
        outputs = self.run(feeds)
        assert_agree(outputs, self.run_peer(feeds))
        return outputs

    def check_in_one_session(self, runs, outputs=slice(None)):
        """Each of `runs` is the feeds of one run; all go through the same loaded model.

        The smallest peak sets the bound for all `outputs`, so choose ones of like magnitude.
        """
        case = Path(tempfile.mkdtemp(dir=self.folder))
        for file in self.path.parent.iterdir():
            (case / file.name).symlink_to(file)
        peaks = []
        for i, feeds in enumerate(runs):
            expected = self.run_peer(feeds)[outputs]
            save_tensors(case / f"test_data_set_{i}", "input", feeds)
            save_tensors(case / f"test_data_set_{i}", "output", expected)
            peaks += map(peak, expected)
        chosen = [f"--output={value.name}" for value in self.peer.get_outputs()[outputs]]
        done = tenon("conform", case, *chosen, "--rtol", 0, "--atol", TOLERANCE * min(peaks))
        assert done.stdout.splitlines()[-1] == "1 passed, 0 failed"


def assert_agree(actual, expected):
    for i, (got, want) in enumerate(zip(actual, expected, strict=True)):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"output {i}"
        assert peak(want) > 0, f"output {i} says nothing"
        error = peak(got - want) / peak(want)
        print(f"output {i} is off by {error:.1e} of its peak")
        assert error <= (TOLERANCE if want.dtype.kind == "f" else 0), f"output {i}"


@pytest.fixture
def model(name, tmp_path):
    return Model(name, tmp_path)


def photograph(height, width, name="china.jpg"):
    """Return one of scikit-learn's sample images: channels first, from 0 to 1."""
    image = Image.fromarray(load_sample_image(name)).resize((width, height))
    return np.asarray(image, np.float32).transpose(2, 0, 1) / 255


def standardised(image):
    return ((image - image.mean()) / image.std())[None]


@pytest.mark.parametrize(
    "name",
    ["resnet18", "resnet18_dynamo", "resnet50", "mobilenetv2", "squeezenet", "vit", "vit_dynamo"],
)
def test_classifier_agrees(model):
    model.check([standardised(photograph(224, 224))])


@pytest.mark.parametrize("name", ["detr"])
@pytest.mark.parametrize("size", [(320, 416), (257, 301)], ids=str)
def test_detr_agrees_at_any_image_size(model, size):
    model.check([standardised(photograph(*size, "flower.jpg"))])


@pytest.mark.parametrize("name", ["faster_rcnn"])
@pytest.mark.parametrize("size", [(240, 320), (300, 211)], ids=str)
def test_untrained_detector_finds_the_same_boxes(model, size):
    assert {"NonMaxSuppression", "RoiAlign"} <= set(model.count_operators())
    boxes, _, _ = model.check([photograph(*size)])
    assert len(np.unique(boxes, axis=0)) >= 10


@pytest.mark.parametrize("name", ["minilm", "minilm_fused"])
def test_minilm_agrees_at_changing_batch_and_length(model):
    tokenizer = AutoTokenizer.from_pretrained(trained.MINILM)
    long = [" ".join(SENTENCES * 5), SENTENCES[1]]
    runs = []
    for batch in [SENTENCES[:1], SENTENCES, SENTENCES[1:2], long, SENTENCES[::-1], SENTENCES[:1]]:
        encoded = tokenizer(batch, padding=True, return_tensors="np")
        runs.append([encoded[value.name] for value in model.peer.get_inputs()])
    model.check(runs[1])
    model.check_in_one_session(runs)


def generate(run, prompt, cache, n_tokens):
    """Return the tokens that `run` picks greedily after `prompt`, and the feeds of each step."""
    tokens, new, steps = [], prompt, []
    for _ in range(n_tokens):
        positions = np.arange(len(prompt) + len(tokens))[None]
        steps.append([np.array([new]), np.ones_like(positions), positions[:, -len(new) :], *cache])
        logits, *cache = run(steps[-1])
        new = [int(logits[0, -1].argmax())]
        tokens += new
    return tokens, steps


@pytest.mark.parametrize("name", ["distilgpt2", "distilgpt2_fused"])
def test_gpt2_generates_the_same_tokens_from_an_empty_cache(model):
    prompt = AutoTokenizer.from_pretrained(trained.GPT2).encode("The old carpenter said that")
    empty = [np.zeros((1, 12, 0, 64), np.float32) for _ in model.peer.get_inputs()[3:]]
    expected, steps = generate(model.run_peer, prompt, empty, 32)
    assert len(set(expected)) > 10
    assert generate(model.check, prompt, empty, 32)[0] == expected
    logits, cache = slice(1), slice(1, None)
    model.check_in_one_session(steps, logits)
    model.check_in_one_session(steps, cache)


@pytest.mark.parametrize(
    ("name", "operators"),
    [
        ("minilm_fused", {"Attention", "BiasGelu", "SkipLayerNormalization"}),
        ("distilgpt2_fused", {"FastGelu", "SkipLayerNormalization"}),
    ],
)
def test_fused_model_holds_microsoft_operators(model, operators):
    assert {f"com.microsoft::{name}" for name in operators} <= set(model.count_operators())


def speech_feeds(phonemes):
    """Return the inputs that make the Piper voice say `phonemes` without any noise."""
    repository, file = trained.PIPER_VOICE
    with open(hf_hub_download(repository, f"{file}.json"), encoding="utf-8") as config:
        ids_of = json.load(config)["phoneme_id_map"]
    ids = [i for symbol in "_".join(f"^{phonemes}$") for i in ids_of[symbol]]
    noise_scale, length_scale, duration_noise_scale = 0, 1, 0
    scales = np.array([noise_scale, length_scale, duration_noise_scale], np.float32)
    return [np.array([ids]), np.array([len(ids)]), scales]


GOOD_MORNING = "ɡˈʊd mˈɔːɹnɪŋ."  # noqa: RUF001
HELLO_WORLD = "həlˈoʊ wˈɜːld, hˈaʊ ɑːɹ juː?"  # noqa: RUF001


@pytest.mark.parametrize("name", ["piper"])
@pytest.mark.parametrize("phonemes", [GOOD_MORNING, HELLO_WORLD], ids=["short", "long"])
def test_piper_without_noise_makes_the_same_sound(model, phonemes):
    model.check(speech_feeds(phonemes))


@pytest.fixture(scope="module")
def heard(tmp_path_factory):
    """Whisper's features of Piper's greeting, and what its encoder makes of them in float64.

    The encoder magnifies rounding: ONNX Runtime's result is 2e-4 of its peak from this one, and
    as far from PyTorch's in float32. So it cannot be the judge here.
    """
    piper = Model("piper", tmp_path_factory.mktemp("piper"))
    (sound,) = piper.run_peer(speech_feeds(GOOD_MORNING))
    sound = resample_poly(sound.ravel(), 16000, 22050)
    features = WhisperFeatureExtractor()(sound, sampling_rate=16000).input_features
    with torch.no_grad():
        states = trained.load_whisper().get_encoder().double()(torch.tensor(features).double())[0]
    return features, states.float().numpy()


@pytest.mark.parametrize("exporter", ["", "_dynamo"], ids=["torchscript", "dynamo"])
def test_whisper_agrees_and_understands_piper(tmp_path, heard, exporter):
    features, exact_states = heard
    (states,) = Model(f"whisper_encoder{exporter}", tmp_path).run([features])
    assert_agree([states], [exact_states])

    decoder = Model(f"whisper_decoder{exporter}", tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(trained.WHISPER, language="en", task="transcribe")
    tokens = tokenizer.prefix_tokens
    while tokens[-1] != tokenizer.eos_token_id and len(tokens) < 12:
        (logits,) = decoder.check([np.array([tokens]), states])
        tokens.append(int(logits[0, -1].argmax()))
    assert tokenizer.decode(tokens, skip_special_tokens=True).strip(" .!").lower() == "good morning"
