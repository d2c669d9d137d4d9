"""OpenVINO's detection layers, against the `openvino` package."""

import pytest
from harness import ISAS, assert_same, run_tenon
from openvino_detection_cases import MAKERS


@pytest.mark.parametrize("name", MAKERS)
def test_random_layers_match_openvino(name, rng):
    for i in range(6):
        layer = MAKERS[name](rng)
        actual = run_tenon(*layer.model(dynamic=i % 2), isa=ISAS[i % len(ISAS)])
        assert_same(actual, layer.expected())
