"""Fixtures for all Python tests."""

import os
import zlib

import numpy as np
import pytest

# Else importing openvino reports to Intel.
os.environ["CI"] = "true"


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so that tests do not affect each other."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.normal(size=shape).astype(np.float32)
