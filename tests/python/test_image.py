"""ImageDecoder, held against Pillow."""

import io
import zlib

import numpy as np
import onnx
import pytest
from harness import TenonError, assert_same, node_model, run_tenon, tenon
from PIL import Image

FILES = [
    *[("BMP", mode, {}) for mode in ("RGB", "L", "P", "1")],
    *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
    *[("PPM", mode, {}) for mode in ("RGB", "L", "1")],
    *[("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")],
    ("JPEG", "RGB", dict(progressive=True, subsampling=1)),
    *[("JPEG2000", mode, {}) for mode in ("RGB", "RGBA", "L")],
    ("JPEG2000", "RGB", dict(no_jp2=True)),
    *[("TIFF", mode, {}) for mode in ("RGB", "L", "P", "1")],
    ("TIFF", "RGB", dict(compression="tiff_lzw")),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", dict(lossless=True)),
]


def encode(rng, kind, mode="RGB", **options):
    file = io.BytesIO()
    image = Image.fromarray(rng.integers(0, 256, (13, 19, 4), np.uint8))
    (image if "A" in mode else image.convert("RGB")).convert(mode).save(file, kind, **options)
    return file.getvalue()


def decoder(file, **attrs):
    return node_model("ImageDecoder", [np.frombuffer(file, np.uint8)], dynamic=True, **attrs)


def pillow(file, mode="RGB"):
    return np.array(Image.open(io.BytesIO(file)).convert(mode))


@pytest.mark.parametrize(("kind", "mode", "options"), FILES)
def test_every_format_gives_pillows_pixels(rng, kind, mode, options):
    file = encode(rng, kind, mode, **options)
    assert_same(run_tenon(*decoder(file)), [pillow(file)])
    assert_same(run_tenon(*decoder(file, pixel_format="RGBA")), [pillow(file, "RGBA")])


@pytest.mark.parametrize(
    "file",
    [
        b"P1 # a comment\n3 2\n010\n1 1 0",
        b"P2\n2 2 15\n0 5\n#\n10 15\n",
        b"P3 1 2 255 1 2 3 4 5 6\n",
        b"P6 1 1 65535\n\xff\xff\x80\x80\x00\x00",
    ],
)
def test_portable_maps_may_be_text_or_deep(file):
    assert_same(run_tenon(*decoder(file)), [pillow(file)])


def png_chunk(kind, content):
    checksum = zlib.crc32(kind + content).to_bytes(4, "big")
    return len(content).to_bytes(4, "big") + kind + content + checksum


def test_a_png_may_be_interlaced_and_deep_and_start_with_an_empty_chunk():
    # 2x2 grey pixels of 16 bits: Adam7 gives the first, the second, then the lower row.
    header = bytes([0, 0, 0, 2, 0, 0, 0, 2, 16, 0, 0, 0, 1])
    rows = zlib.compress(bytes([0, 10, 1, 0, 20, 2, 0, 30, 3, 40, 4]))
    chunks = [(b"IHDR", header), (b"IDAT", b""), (b"IDAT", rows), (b"IEND", b"")]
    file = b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)
    grey = np.array([[[10], [20]], [[30], [40]]], np.uint8)
    assert_same(run_tenon(*decoder(file, pixel_format="Grayscale")), [grey])


def test_the_pixel_format_orders_or_merges_the_colours(rng):
    file = encode(rng, "PNG")
    assert_same(run_tenon(*decoder(file, pixel_format="BGR")), [pillow(file)[..., ::-1]])
    assert_same(run_tenon(*decoder(file, pixel_format="Grayscale")), [pillow(file, "L")[..., None]])


def decode_quietly(folder, file):
    """Return the image's shape; nothing may have been written to stderr."""
    model, feeds = decoder(file)
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "file.npy", feeds[0])
    done = tenon("run", folder / "model.onnx", "-i", folder / "file.npy", "--save", folder)
    assert done.stderr == ""
    return np.load(folder / "output_0.npy").shape


@pytest.mark.parametrize("kind", ["BMP", "PNG", "PPM", "JPEG", "JPEG2000", "TIFF", "WEBP"])
def test_a_file_that_is_cut_short_gives_an_empty_image(rng, tmp_path, kind):
    file = encode(rng, kind)
    for n_bytes in (11, len(file) * 3 // 4):
        assert decode_quietly(tmp_path, file[:n_bytes]) == (0, 0, 3)


@pytest.mark.parametrize("file", [b"", b"no image", b"P5 999999999 999999999 255 x"])
def test_what_is_no_image_gives_an_empty_one(tmp_path, file):
    assert decode_quietly(tmp_path, file) == (0, 0, 3)


def test_a_bmp_that_claims_more_pixels_than_it_holds_gives_an_empty_image(rng):
    file = bytearray(encode(rng, "BMP"))
    file[18:22] = (2_000_000).to_bytes(4, "little")
    assert run_tenon(*decoder(bytes(file)))[0].shape == (0, 0, 3)


def test_the_stream_must_be_a_vector():
    with pytest.raises(TenonError, match=r"uint8\[2,2\]"):
        run_tenon(*node_model("ImageDecoder", [np.zeros((2, 2), np.uint8)]))
