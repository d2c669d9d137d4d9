"""Every operator of the official schemas runs, in every version and every type that they allow.

Each example in schema_examples becomes a node for each version and each combination of types.
The nodes run, and their results are held against an oracle's.
"""

import collections
import re

import numpy as np
import onnx
import pytest
from harness import TenonError, node_model, tenon
from schema_cases import Example, Form, Oracle, cases_of, write_folder
from schema_examples import EXAMPLES

UNSERVED = {"Gradient": "it needs automatic differentiation, and Tenon only infers"}

# What a schema allows though it has no meaning, by operator and version.
MEANINGLESS = {("Col2Im", 18): {"T=tensor(string)"}}  # It adds up blocks that overlap.

FORMS = collections.defaultdict(list)
for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
    FORMS[schema.name].append(Form(schema))
SERVED = sorted(FORMS.keys() - UNSERVED.keys())


def last_opset(form):
    """Return the newest opset in which `form` is the operator's definition."""
    later = [f.since_version for f in FORMS[form.name] if f.since_version > form.since_version]
    newest = max(
        f.since_version for forms in FORMS.values() for f in forms if f.domain == form.domain
    )
    return min(later, default=newest + 1) - 1


def examples_of(name):
    return EXAMPLES.get(name, [Example()])


def failures(folder):
    """Return the message for each case folder in `folder` that does not pass."""
    try:
        # Two steps of a float16, for operators that round more than once.
        tenon("conform", folder, "--rtol", 2e-3, "--threads", 1)
    except TenonError as error:
        found = dict(re.findall(r"^FAIL \S*/(\S+): (.*)", str(error), re.MULTILINE))
        assert found, error
        return found
    return {}


def faults(name, examples, known, folder):
    """Run the examples in all versions and types, and describe each node that fails."""
    batches = {}
    for example in examples:
        forms = [form for form in FORMS[name] if example.fits(form)]
        for i, form in enumerate(forms):
            if not (cases := cases_of(example, form)):
                continue
            oracle = Oracle(cases, forms[i + 1 :] + forms[:i][::-1])
            batches[str(len(batches))] = cases, form.since_version, oracle
            # A descriptor serves a range of opsets, so the other end is tried too.
            if last_opset(form) > form.since_version:
                batches[str(len(batches))] = cases[-1:], last_opset(form), oracle
    for label, batch in batches.items():
        write_folder(folder / "all" / label, *batch, known)

    report = []
    for label, message in failures(folder / "all").items():
        # A model stops at its first fault; singly, the nodes show them all.
        cases, opset, oracle = batches[label]
        for i, case in enumerate(cases):
            write_folder(folder / label / str(i), [case], opset, oracle, known)
        singly = failures(folder / label)
        report += [f"{cases[int(i)]} at opset {opset}: {text}" for i, text in singly.items()]
        report += [] if singly else [f"{cases[0]} with others, at opset {opset}: {message}"]
    return report


@pytest.mark.parametrize("known", ["types", "shapes", "weights"])
@pytest.mark.parametrize("name", SERVED)
def test_every_version_and_type_gives_the_oracles_result(name, known, tmp_path):
    report = faults(name, examples_of(name), known, tmp_path)
    assert not report, f"{len(report)} fail:\n" + "\n".join(report)


def test_a_wrong_result_in_one_type_is_singled_out(tmp_path):
    example = Example(
        opsets=(13, 13), X=[3], expect=lambda case, x: [x + (case["T"] == "tensor(int16)")]
    )
    (fault,) = faults("Abs", [example], "shapes", tmp_path)
    assert re.match(r"Abs-13 .*\(int16\).* is 3, not 4", fault)


@pytest.mark.parametrize("name", SERVED)
def test_examples_use_every_type_attribute_input_and_output(name):
    for form in FORMS[name]:
        unused = {f"attribute {attribute}" for attribute in form.attributes}
        unused |= {f"input {i}" for i in range(len(form.inputs))}
        unused |= {f"output {i}" for i in range(len(form.outputs))}
        unused |= {f"{v}={t}" for v, types in form.types.items() for t in types}
        for example in filter(lambda example: example.fits(form), examples_of(name)):
            for case in cases_of(example, form):
                if not unused:
                    break
                inputs = [i for i, x in enumerate(case.inputs) if x is not None]
                ports = [p for i, p in enumerate(form.inputs) if i in inputs]
                ports += form.outputs[: len(case.output_types)]
                unused -= {f"input {i}" for i in inputs}
                unused -= {f"output {i}" for i in range(len(case.output_types))}
                unused -= {f"{variable}={case[variable]}" for _, variable, _ in ports}
                unused -= {f"attribute {attribute.name}" for attribute in case.attributes()}
        version = form.since_version
        assert unused == MEANINGLESS.get((name, version), set()), f"version {version}"


@pytest.mark.parametrize("name", SERVED)
def test_examples_name_only_what_the_schemas_know(name):
    known = {"X"}
    for form in FORMS[name]:
        known |= {*form.attributes, *(port[0] for port in form.inputs)}
    for example in examples_of(name):
        assert example.arguments.keys() <= known


@pytest.mark.parametrize("name", UNSERVED)
def test_an_unserved_operator_is_reported_as_such(name):
    done = tenon("plugins", f"{FORMS[name][0].domain}::{name}", status=1)
    assert "no plugin serves" in done.stderr


@pytest.mark.parametrize("ahead", [0, 1, 50])
def test_a_newer_opset_runs_with_a_warning(ahead, tmp_path):
    opset = onnx.defs.onnx_opset_version() + ahead
    model, _ = node_model("Relu", [np.float32([-1, 2])], constants=[0])
    model.opset_import[0].version = opset
    onnx.save(model, tmp_path / "model.onnx")
    done = tenon("run", tmp_path / "model.onnx", "--save", tmp_path)
    assert np.load(tmp_path / "output_0.npy").tolist() == [0, 2]
    if ahead:
        assert re.search(rf"warning: .*opset {opset}\b", done.stderr)
    else:
        assert done.stderr == ""
