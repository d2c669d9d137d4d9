"""Many draws of each TFLite builtin against LiteRT."""

import pytest
from tflite_cases import CASES, check_case


@pytest.mark.parametrize("label", CASES)
def test_builtin_agrees_with_litert(rng, label):
    for i in range(6):
        check_case(label, rng, is_open=i % 2 == 1)
