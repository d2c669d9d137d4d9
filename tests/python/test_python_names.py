"""The Python package's public names. These lists may only grow."""

import dataclasses
import importlib
import inspect

import onnxruntime
import pytest
from package import tenon

OWN_NAMES = {
    "tenon": "Error Fail InvalidArgument InvalidGraph InvalidProtobuf Joined NoSuchFile Operator "
    "Status Stream get_include",
    "InferenceSession": "get_weight get_weights refit save_engine serialize_engine stream trim",
    "SessionOptions": "extra_outputs operators pickle_by_path plugins settings timeout transforms",
    "NodeArg": "quantization",
    "ModelMetadata": "producer_version",
    "IOBinding": "",
    "OrtValue": "",
    "RunOptions": "",
    "Stream": "get_state reset_state run set_state",
    "Joined": "edges inputs models outputs",
    "Operator": "attributes infer is_pure opcode run signature",
}


def public_names(thing):
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    names = {*dir(thing), *(field.name for field in fields)}
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("name", OWN_NAMES)
def test_a_public_name_is_onnx_runtimes_or_listed_here(name):
    if name == "tenon":
        ours, theirs = public_names(tenon) - {"backend", "cases"}, onnxruntime
        assert ours == set(tenon.__all__)
        ours.discard("quantization")
    else:
        ours, theirs = public_names(getattr(tenon, name)), getattr(onnxruntime, name, object)
    assert ours - public_names(theirs) == set(OWN_NAMES[name].split())


@pytest.mark.parametrize("name", ["backend", "cases", "quantization"])
def test_a_public_module_lists_what_it_defines(name):
    module = importlib.import_module(f"tenon.{name}")
    defined = {x for x in public_names(module) if inspect.getmodule(getattr(module, x)) is module}
    assert defined == set(module.__all__) - {"is_compatible", "run", "run_model"}


def test_optional_arguments_are_keywords():
    with pytest.raises(TypeError, match="positional"):
        tenon.Operator("Relu", abs, "x: T -> y: T")
    with pytest.raises(TypeError, match="positional"):
        tenon.Joined({}, [], ["x"])
