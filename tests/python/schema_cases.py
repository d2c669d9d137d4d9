"""Turns an example of an operator into nodes: one for each schema version and choice of types."""

import functools
import itertools
import zlib
from dataclasses import dataclass

import harness
import numpy as np
import onnx
import schema_values as values
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.defs import OpSchema

Option = OpSchema.FormalParameterOption

# Attributes that name the type of output 0.
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")

# The types in which the oracles are asked, the best first.
ORACLE_TYPES = [
    getattr(TensorProto, name) for name in ("FLOAT", "INT64", "UINT64", "INT32", "UINT8", "INT8")
]


class Several(list):
    """The values of a variadic input."""


class Example:
    """One use of an operator, for all of its versions and types.

    `arguments` are inputs and attributes by name. A version takes the names that it knows, so
    `axes` is an attribute in one and an input in the next. A tuple is the shape of made-up numbers
    from 1 to 4, and a function is called with the `Case`. A required input that is not named has
    the shape `X`, or else (2, 3).

    `opsets` and `where` limit the versions and the types. `expect` stands in for the oracles: the
    outputs, or a function of the inputs.
    """

    def __init__(self, *, opsets=(1, 99), where=None, n_outputs=None, expect=None, **arguments):
        self.opsets, self.where, self.n_outputs, self.expect = opsets, where, n_outputs, expect
        self.arguments = arguments

    def fits(self, schema):
        return self.opsets[0] <= schema.since_version <= self.opsets[1]


@functools.cache
def made_up(name, shape):
    return np.random.default_rng(zlib.crc32(name.encode())).integers(1, 5, shape)


class Form:
    """A schema in plain Python values, which are much quicker to read."""

    def __init__(self, schema):
        self.name, self.domain = schema.name, schema.domain
        self.since_version = schema.since_version
        self.inputs = [(p.name, p.type_str, p.option) for p in schema.inputs]
        self.outputs = [(p.name, p.type_str, p.option) for p in schema.outputs]
        self.attributes = {
            name: (int(spec.type), spec.default_value) for name, spec in schema.attributes.items()
        }
        used = {variable for _, variable, _ in self.inputs + self.outputs}
        self.types = {
            c.type_param_str: list(c.allowed_type_strs)
            for c in schema.type_constraints
            if c.type_param_str in used
        }


class Batch:
    """A model of independent nodes, which share their inputs.

    `known` is what the model tells of tensors: "types", "shapes", or "weights", for which all but
    each node's first input are constants. An operator may take another path for each.
    """

    def __init__(self, form, opset, known="shapes"):
        self.known = known
        standard = {"": opset} if not form.domain else {"": 21, form.domain: opset}
        imports = [helper.make_opsetid(*pair) for pair in standard.items()]
        self.model = helper.make_model(helper.make_graph([], "g", [], []), opset_imports=imports)
        self.model.ir_version = 10
        self.feeds, self.names = [], {}

    def feed(self, numbers, type_name, is_weight=False):
        """Return the name of a graph input or a constant with this value."""
        is_tensor, code = type_name.startswith("tensor"), values.element(type_name)
        is_constant = is_tensor and is_weight and self.known == "weights"
        key = (repr(numbers.tolist()), numbers.shape, type_name, is_constant)
        if key in self.names:
            return self.names[key]
        name = self.names[key] = f"x{len(self.names)}"
        if is_constant:
            constant = numpy_helper.from_array(values.tensor(numbers, code), name)
            self.model.graph.initializer.append(constant)
            return name
        dims = None if self.known == "types" else numbers.shape
        declared = helper.make_tensor_type_proto(code, dims) if is_tensor else None
        self.model.graph.input.add(name=name, type=declared or values.type_proto(type_name))
        self.feeds.append((numbers, type_name))
        return name

    def add(self, case, inputs):
        graph = self.model.graph
        names = ["" if x is None else self.feed(*x, i > 0) for i, x in enumerate(inputs)]
        outputs = [f"y{len(graph.node)}_{i}" for i in range(len(case.output_types))]
        node = graph.node.add(
            op_type=case.form.name, domain=case.form.domain, input=names, output=outputs
        )
        node.attribute.extend(case.attributes(self))
        for name, type_name in zip(outputs, case.output_types, strict=True):
            graph.output.add(name=name, type=values.type_proto(type_name))


@dataclass
class Case:
    """An example in one schema version, with a type for each type variable."""

    example: Example
    form: Form
    types: dict
    states_defaults: bool = False
    batch: Batch | None = None

    def __getitem__(self, variable):
        return self.types.get(variable, variable)

    def __str__(self):
        return f"{self.form.name}-{self.form.since_version} {self.types}"

    def argument(self, name, default=None):
        value = self.example.arguments.get(name, default)
        return value(self) if callable(value) else value

    @functools.cached_property
    def inputs(self):
        """(numbers, type) for each input, or None where it is left out."""
        inputs = []
        for name, variable, option in self.form.inputs:
            usual = None if option == Option.Optional else self.argument("X", (2, 3))
            value = self.argument(name, usual)
            if option == Option.Variadic and not isinstance(value, Several):
                value = Several([value] * 3)
            for i, x in enumerate(value if isinstance(value, Several) else [value]):
                x = made_up(f"{len(inputs)}.{i}", x) if isinstance(x, tuple) else x
                type_name = self[variable]
                inputs.append(None if x is None else (values.held(x, type_name), type_name))
        while inputs and inputs[-1] is None:
            inputs.pop()
        return inputs

    @functools.cached_property
    def output_types(self):
        types = [self[variable] for _, variable, _ in self.form.outputs]
        n_outputs = self.example.n_outputs or len(types)
        return (types + types[-1:] * n_outputs)[:n_outputs]

    def attributes(self, batch=None):
        """Return the node's attributes. A subgraph may add what it captures to `batch`."""
        self.batch = batch or Batch(self.form, self.form.since_version)
        stated = []
        for name, (kind, default) in self.form.attributes.items():
            value = self.argument(name, [0] if name == "consumed_inputs" else None)
            if name in TYPE_ATTRIBUTES and name not in self.example.arguments:
                value = values.element(self.output_types[0])
                value = TensorProto.DataType.Name(value) if kind == AttributeProto.STRING else value
            if value is not None:
                stated.append(attribute(name, kind, value))
            elif self.states_defaults and default.type:
                stated.append(attribute(name, kind, helper.get_attribute_value(default)))
        return stated


def attribute(name, kind, value):
    if kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
        value = np.asarray(value, float).tolist()
    if isinstance(value, np.ndarray):
        value = numpy_helper.from_array(value)
    return helper.make_attribute(name, value, attr_type=kind)


def cases_of(example, form):
    """Return a case for each choice of types, then one that also states all default attributes."""
    choices = itertools.product(*form.types.values())
    cases = [Case(example, form, dict(zip(form.types, c, strict=True))) for c in choices]
    cases = [case for case in cases if not example.where or example.where(case)]
    return cases + [Case(example, form, case.types, states_defaults=True) for case in cases[:1]]


def containers_of(case):
    return [values.parse(type_name)[0] for type_name in case.types.values()]


def oracle_rank(case):
    codes = map(values.element, case.types.values())
    return sum(ORACLE_TYPES.index(code) if code in ORACLE_TYPES else 9 for code in codes)


class Oracle:
    """What the cases of one example in one version must give.

    The oracles run few types, so they get a case's very numbers in float32 or int64. ONNX Runtime
    is asked first; in `other_forms` too, since it lacks many versions.
    """

    def __init__(self, cases, other_forms):
        self.cases, self.other_forms = cases, other_forms
        self.known, self.twins = {}, {}

    def outputs(self, case):
        numbers = [x[0] for x in case.inputs if x is not None]
        expect = case.example.expect
        if expect is not None:
            return expect(case, *numbers) if callable(expect) else expect
        containers = repr(containers_of(case))
        if containers not in self.twins:
            alike = (other for other in self.cases if repr(containers_of(other)) == containers)
            self.twins[containers] = min(alike, key=oracle_rank)
        key = (containers, *(repr(x.tolist()) for x in numbers))
        if key not in self.known:
            self.known[key] = self.ask(self.twins[containers], case.inputs)
        return self.known[key][: len(case.output_types)]

    def ask(self, twin, inputs):
        own = [x and (x[0], y[1]) for x, y in zip(inputs, twin.inputs, strict=True)]
        attempts = [(harness.run_onnxruntime, twin, own)]
        if all(
            x is None or np.array_equal(x[0], y[0])
            for x, y in zip(inputs, twin.inputs, strict=True)
        ):
            for form in self.other_forms:
                other = min(cases_of(twin.example, form), key=oracle_rank)
                attempts.append((harness.run_onnxruntime, other, other.inputs))
        attempts.append((harness.run_reference, twin, own))
        errors = []
        for run, case, feeds in attempts:
            batch = Batch(case.form, case.form.since_version)
            batch.add(case, feeds)
            try:
                return run(batch.model, [values.typed(*feed) for feed in batch.feeds])
            except Exception as error:  # Each oracle has exceptions of its own.
                errors.append(f"{case}: {error}")
        raise AssertionError("no oracle runs the example:\n" + "\n".join(errors))


def write_folder(folder, cases, opset, oracle, known):
    """Write `cases` as one model in the layout that `tenon conform` reads."""
    batch = Batch(cases[0].form, opset, known)
    expected = []
    for case in cases:
        batch.add(case, case.inputs)
        expected += zip(oracle.outputs(case), case.output_types, strict=True)
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(batch.model, folder / "model.onnx")
    for stem, items in ("input", batch.feeds), ("output", expected):
        for i, item in enumerate(items):
            (data / f"{stem}_{i}.pb").write_bytes(values.serialize(*item))
