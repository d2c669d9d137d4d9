"""Recipes by name, and the folder that keeps what they make."""

import functools
import importlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tenon/models"

Recipe = Callable[..., None]
RECIPES: dict[str, Recipe] = {}


def recipe(function: Recipe) -> Recipe:
    """Register a function that writes the model of its own name to a path."""
    RECIPES[function.__name__] = function
    return function


def recipe_for_both_exporters(function: Recipe) -> Recipe:
    """NAME goes through PyTorch's TorchScript exporter, and NAME_dynamo through torch.export."""
    RECIPES[f"{function.__name__}_dynamo"] = functools.partial(function, dynamo=True)
    return recipe(function)


def model_path(name: str) -> Path:
    """Return the model's file, making it first if the cache lacks it."""
    folder = CACHE / name
    is_keras = name.startswith("keras_")
    file = "model.tflite" if is_keras else "model.onnx"
    if not folder.exists():
        # Only now, since they import TensorFlow or PyTorch, which takes seconds.
        from_torch = ["quantized", "trained", "untrained", "weight_only"]
        for module in ["from_keras"] if is_keras else from_torch:
            importlib.import_module(f"tools.zoo.{module}")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(suffix=".draft", dir=CACHE) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            RECIPES[name](draft / file)
            if not folder.exists():  # Another process may have made it meanwhile.
                draft.rename(folder)
    return folder / file
