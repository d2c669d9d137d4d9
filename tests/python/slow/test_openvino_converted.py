"""What `openvino.convert_model` makes of PyTorch and Keras models, and many random layers."""

import re

import numpy as np
import onnx
import openvino
import pytest
from harness import BUILD, assert_same, run_file, tenon
from openvino_layers import CORE, EXACT, Net
from openvino_standard_cases import MAKERS, check_cases


@pytest.mark.parametrize("kind", MAKERS)
def test_a_layer_agrees_with_openvino_in_many_cases(kind, rng):
    for _ in range(4):
        check_cases([MAKERS[kind](rng, kind) for _ in range(10)])


def test_every_layer_passes_the_checks_of_conform(rng, tmp_path):
    for kind, make in MAKERS.items():
        case, net, feeds = make(rng, kind), Net(), []
        case.add_to(net, feeds, (*case.constants, *case.lists), dynamic=False)
        data = tmp_path / f"case_{kind}/test_data_set_0"
        data.mkdir(parents=True)
        net.save(data.parent)
        # The test above holds the numbers against OpenVINO's.
        for role, arrays in {"input": feeds, "output": net.run_tenon(feeds)}.items():
            for i, x in enumerate(arrays):
                onnx.save_tensor(onnx.numpy_helper.from_array(x), data / f"{role}_{i}.pb")
    done = tenon("conform", "--plugin", BUILD / "openvino_ops.so", "--filter", "*case_*", tmp_path)
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= len(MAKERS)


def check_converted(model, feeds, folder):
    openvino.save_model(model, folder / "model.xml")
    expected = CORE.compile_model(folder / "model.xml", "CPU", EXACT)(feeds).to_tuple()
    for got, want in zip(run_file(folder / "model.xml", feeds), expected, strict=True):
        assert_same([got], [want], rtol=0, atol=2e-4 * np.abs(want).max())


@pytest.mark.parametrize(
    "name",
    ["convnext_atto", "mobilevit_xxs", "swin_tiny_patch4_window7_224", "tf_efficientnet_lite0"],
)
def test_a_pytorch_image_model_with_open_dims(name, rng, tmp_path):
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    torch.manual_seed(0)
    x = rng.standard_normal((2, 3, 224, 224), np.float32)
    model = timm.create_model(name).eval()
    check_converted(openvino.convert_model(model, example_input=x[:1]), [x], tmp_path)


@pytest.mark.parametrize("kind", ["bert", "llama", "deberta-v2"])
def test_a_pytorch_language_model_with_open_dims(kind, rng, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 64, "num_key_value_heads": 2, "vocab_size": 99}
    config = transformers.AutoConfig.for_model(kind, **sizes, use_cache=False)

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = transformers.AutoModel.from_config(config)

        def forward(self, ids, mask):
            return self.inner(input_ids=ids, attention_mask=mask)[0]

    ids, mask = rng.integers(0, 99, (2, 9)), np.int64(np.arange(9) < [[9], [6]])
    if kind == "llama":  # The way that it makes its own causal mask cannot be traced.
        mask = np.float32(np.tri(9) * mask[:, None, None] - 1) * 1e9
    example = torch.tensor(ids[:1]), torch.tensor(mask[:1])
    model = openvino.convert_model(Encoder().eval(), example_input=example)
    check_converted(model, [ids, mask], tmp_path)


def test_a_pytorch_model_of_many_kinds_of_layer(rng, tmp_path):
    torch = pytest.importorskip("torch")
    nn, functional = torch.nn, torch.nn.functional
    torch.manual_seed(0)

    class Medley(nn.Module):
        def __init__(self):
            super().__init__()
            self.image = nn.Sequential(
                nn.ReflectionPad2d(1),
                nn.Conv2d(3, 8, 3),
                nn.GroupNorm(2, 8),
                nn.PReLU(8),
                nn.AvgPool2d(3, 2, 1),
                nn.InstanceNorm2d(8),
                nn.ConvTranspose2d(8, 8, 3, 2, 1, 1, groups=2),
                nn.PixelShuffle(2),
                nn.Upsample(scale_factor=0.5, mode="bilinear"),
                nn.Hardswish(),
            )
            self.gru, self.lstm = nn.GRU(12, 6, batch_first=True), nn.LSTM(6, 5, bidirectional=True)

        def forward(self, x):
            y = self.image(x)
            y[:, :, 1:3] = y.flip(3).cumsum(2)[:, :, :2]
            tokens = self.lstm(self.gru(y.mean(1).tril())[0])[0]
            attended = functional.scaled_dot_product_attention(*[tokens] * 3, is_causal=True)
            return functional.normalize(attended), tokens.argmax(-1), functional.unfold(y, 2)

    x = rng.standard_normal((2, 3, 12, 12), np.float32)
    check_converted(openvino.convert_model(Medley().eval(), example_input=x), [x], tmp_path)


def test_antialiased_resizing_and_default_roi_align_give_what_pytorch_does(rng, tmp_path):
    torch, vision = pytest.importorskip("torch"), pytest.importorskip("torchvision")

    class Regions(torch.nn.Module):
        def forward(self, x):
            y = torch.nn.functional.interpolate(x, (9, 14), mode="bicubic", antialias=True)
            return vision.ops.roi_align(y, torch.tensor([[0.0, 1, 0, 12, 8]]), 3)

    x = rng.standard_normal((1, 2, 12, 12), np.float32)
    openvino.save_model(openvino.convert_model(Regions(), example_input=x), tmp_path / "model.xml")
    assert_same(run_file(tmp_path / "model.xml", [x]), [Regions()(torch.tensor(x)).numpy()])


def test_a_keras_model_of_many_kinds_of_layer(rng, tmp_path):
    pytest.importorskip("tensorflow")
    keras = pytest.importorskip("keras")
    layers = keras.layers
    keras.utils.set_random_seed(0)
    y = image = keras.Input((17, 17, 3))
    for layer in (
        layers.Conv2D(8, 3, 2, "same", activation="relu6"),
        layers.BatchNormalization(),
        layers.SeparableConv2D(8, 3, padding="same", dilation_rate=2, activation="swish"),
        layers.Conv2DTranspose(4, 3, 2, "same"),
        layers.AveragePooling2D(3, 2, "same"),
        layers.UpSampling2D(),
        layers.Cropping2D(5),
        layers.Reshape((8, 32)),
        layers.LayerNormalization(),
        layers.Bidirectional(layers.LSTM(6, return_sequences=True)),
        layers.GRU(8, return_sequences=True),
    ):
        y = layer(y)
    y = layers.Dense(5, "softmax")(layers.MultiHeadAttention(2, 4)(y, y))
    keras.Model(image, y).export(tmp_path / "saved", verbose=False)
    x = rng.standard_normal((2, 17, 17, 3), np.float32)
    check_converted(openvino.convert_model(tmp_path / "saved"), [x], tmp_path)
