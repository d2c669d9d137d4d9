"""The table of examples, and what examples of several subjects need."""

from onnx import TensorProto, helper
from schema_cases import Example
from schema_values import element, held, tensor, type_proto

EXAMPLES = {}
IMAGE = (1, 2, 4, 4)
ROWS = [[1, 2, 4], [4, 1, 1]]


def add(names, **arguments):
    for name in names.split():
        EXAMPLES.setdefault(name, []).append(Example(**arguments))


def alike(*variables):
    """A `where` for type variables that must have one element type."""
    return lambda case: len({element(case[v]) for v in variables if v in case.types}) <= 1


def of_type(**names):
    """A `where` that gives type variables one of the element types named."""
    return lambda case: all(
        TensorProto.DataType.Name(element(case[v])).lower() in allowed.split()
        for v, allowed in names.items()
    )


def output_tensor(numbers):
    """An attribute that holds `numbers` in the type of the output."""
    return lambda case: tensor(numbers, element(case.output_types[0]))


def output_holds(numbers):
    return lambda case, *_: [held(numbers, case.output_types[0])]


def first_input(case, x, *_):
    return [x]


def graph(nodes, inputs, outputs):
    """A subgraph. Its ends are dicts of names and types."""
    ends = [
        [helper.make_value_info(name, type_proto(type_name)) for name, type_name in end.items()]
        for end in (inputs, outputs)
    ]
    return helper.make_graph(nodes, "body", *ends)


def identity(type_name):
    return graph([helper.make_node("Identity", ["a"], ["b"])], {"a": type_name}, {"b": type_name})


FILTER = (3, 2, 2, 2)


WINDOW = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1], "dilations": [1, 1]}
