"""More random cases for OpenVINO's tensor layers, and every check of `tenon conform` on some."""

import pytest
from cases import write_case
from harness import BUILD, tenon
from openvino_tensor_cases import DRAWERS, ask_openvino, check_cases, draw


@pytest.mark.parametrize("name", DRAWERS)
def test_random_layers_match_their_oracle(name, rng):
    for _ in range(10):
        check_cases(draw(name, rng, 32))


@pytest.mark.parametrize("name", DRAWERS)
def test_random_layers_pass_every_check(name, rng, tmp_path):
    cases = draw(name, rng, 4)
    ask_openvino(cases)
    for i, case in enumerate(cases):
        model, feeds = case.model(runtime=i % 2)
        write_case(tmp_path / str(i), model, [(feeds, case.expected)])
    arguments = ["--plugin", BUILD, "--atol", 2e-4, "--filter", "?", tmp_path]
    assert tenon("conform", *arguments).stdout.endswith(" passed, 0 failed\n")
