"""Engine files whose checksums are sound, but whose packs or options are hostile."""

import struct

import numpy as np
import onnx
import pytest
from engine_files import sections, signed
from harness import ISAS, TenonError, tenon, text_model

K, N = 256, 64
SEEDED = np.random.default_rng(0)
SPARSE = text_model(
    f"(float[16,{K}] x) => (y) {{ y = MatMul(x, w) }}",
    w=np.float32(SEEDED.random((K, N)) < 0.03),
)
INTEGER = text_model(
    f"(uint8[16,{K}] x) => (y) {{ y = MatMulInteger(x, w) }}",
    w=SEEDED.integers(-128, 128, (K, N), np.int8),
)


class Engine:
    """Sections 0 to 2 are the graph, the index of packs and the weight. The rest are packs."""

    def __init__(self, folder, model, *args):
        self.path, self.args = folder / "engine", args
        onnx.save(model, folder / "model.onnx")
        tenon("compile", folder / "model.onnx", "-o", self.path, *args)
        self.content = self.path.read_bytes()
        self.index, self.packs = sections(self.content)[1], sections(self.content)[3:]

    def verdict(self, *edits):
        """Run it with each (offset, bytes) written in. Return the refusal, or "" if none."""
        forged = bytearray(self.content)
        for offset, content in edits:
            forged[offset : offset + len(content)] = content
        self.path.write_bytes(signed(forged))
        try:
            tenon("bench", self.path, "--seconds=0", *self.args)
        except TenonError as refusal:
            assert "corrupt engine" in str(refusal)
            return str(refusal)
        return ""

    def hiding(self, pack):
        """The edit after which no node finds `pack`: each row of the index ends in its key."""
        offset, n_bytes = self.index
        first_row = offset + 8 + struct.unpack_from("<Q", self.content, offset)[0] // 8 * 8 + 8
        row_bytes = (offset + n_bytes - first_row) // len(self.packs)
        return first_row + (self.packs.index(pack) + 1) * row_bytes - 8, bytes(8)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("model", [SPARSE, INTEGER], ids=["sparse", "integer"])
def test_no_bytes_in_a_pack_crash_its_operator(tmp_path, rng, model, isa):
    engine = Engine(tmp_path, model, "--set", f"isa={isa}")
    assert engine.verdict() == ""
    verdicts = [
        engine.verdict((offset + at, rng.bytes(min(16, n_bytes - at))))
        for offset, n_bytes in engine.packs
        for at in (0, 16, 256, 300, n_bytes - 8)
        if at < n_bytes
    ]
    assert "" in verdicts and any("is malformed" in verdict for verdict in verdicts)


def test_sparse_weights_are_not_packed_into_room_for_fewer(tmp_path):
    engine = Engine(tmp_path, SPARSE)
    sparse, (offset, n_bytes) = sorted(engine.packs, key=lambda pack: pack[1])
    no_nonzeros = offset + n_bytes - 8, bytes(8)
    assert engine.verdict(engine.hiding(sparse)) == ""
    assert "miscounts" in engine.verdict(engine.hiding(sparse), no_nonzeros)


def test_an_engines_options_read_no_file(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("swordfish")
    option = f"cache={secret}"
    stand_in = "to=fp16".ljust(len(option))
    engine = Engine(tmp_path, SPARSE, "--transform", f"precision {stand_in}")
    engine.args = ()
    refusal = engine.verdict((engine.content.index(stand_in.encode()), option.encode()))
    assert "may not name a file" in refusal and "swordfish" not in refusal
