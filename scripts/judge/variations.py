"""Generated models that vary each op's attributes, element types and opset."""

import re
from collections import Counter
from dataclasses import dataclass
from random import Random

import numpy as np
import onnx

from judge import families, layer_families
from judge.fidelity import expect_faithful, try_onnxruntime
from judge.tools import Array, Refused, Report, Tools, declared_type, expect, expect_close

OPSETS = (6, 7, 8, 9, 10, 11, 12, 13, 14, 17, 18, 19, 20, 21, 22, 23, 24)
CASES_BY_FAMILY = dict.fromkeys(families.FAMILIES, 250) | dict.fromkeys(layer_families.FAMILIES, 80)
LEAST_COMPARED = 2200

# Where these stay opaque, graph-run follows the specification and onnxruntime does not.
DISPUTED = re.compile(
    'op = "(Conv|ConvInteger|QLinearConv|MaxPool|AveragePool|LpPool|ReduceMean|ReduceLogSumExp)"'
    "|sorted = 0"
)

# On infinities and NaN, onnxruntime's kernels for these depart from their formulas.
FINITE_ONLY = re.compile("= (RNN|GRU|LSTM|LRN|Hardmax|ReduceLogSumExp) ")

# What graph-run may say of a model that onnxruntime runs.
CANNOT_RUN = ("cannot run the opaque op", "out of range for an axis")


@dataclass
class Case:
    """In ONNX's text syntax. The outputs are the values whose names start with `y`."""

    opset: int
    inputs: str
    nodes: str

    def model(self) -> onnx.ModelProto:
        model = onnx.parser.parse_model(
            f'<ir_version: 3, opset_import: ["" : {self.opset}]> net ({self.inputs}) => () {{{self.nodes}}}'
        )
        model.ir_version = onnx.helper.find_min_ir_version_for(list(model.opset_import))
        made = [name for node in model.graph.node for name in node.output]
        inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
        records = {value.name: value for value in inferred}
        for name in (name for name in made if name.startswith("y")):
            model.graph.output.append(records.get(name, onnx.ValueInfoProto(name=name)))
        for index, node in enumerate(model.graph.node):
            node.name, node.doc_string = f"node {index}", f"about {node.op_type}"
        return model


def feeds(model: onnx.ModelProto) -> list[dict[str, Array]]:
    """The first two have moderate numbers. The others add extremes, and a range of integers."""
    random, extremes = np.random.default_rng(0), [np.inf, -np.inf, np.nan, 3e4, -0.5]
    all_feeds = []
    for index in range(8):
        feed = {}
        for value in model.graph.input:
            shape, dtype = declared_type(value)
            if dtype.kind != "f":
                low, high = (0, 3) if index < 2 or dtype.kind != "i" else (-7, 7)
                feed[value.name] = np.asarray(random.integers(low, high, shape)).astype(dtype)
            elif index < 2:
                feed[value.name] = np.asarray(random.uniform(0.5, 2, shape), dtype)
            else:
                feed[value.name] = np.asarray(random.choice(extremes, shape), dtype)
        all_feeds.append(feed)
    return all_feeds


def judge(tools: Tools, report: Report) -> None:
    tally: Counter[str] = Counter()
    for family, wanted in CASES_BY_FAMILY.items():
        cases = [Case(opset, *parts) for opset in OPSETS for parts in family(opset)]
        Random(report.seed).shuffle(cases)
        enough = tally["compared"] + wanted
        for case in cases:
            if tally["compared"] < enough:
                with report.case(str(case), quiet=True):
                    tally.update(judge_case(tools, case))
    for outcome, count in sorted(tally.items()):
        print(f"     {count:5} {outcome}")
    with report.case("generated variations"):
        expect(tally["compared"] >= LEAST_COMPARED, f"fewer than {LEAST_COMPARED} were compared")


def judge_case(tools: Tools, case: Case) -> list[str]:
    """Many variations are not valid in their opset. Those that onnxruntime runs must export."""
    model, path = case.model(), tools.scratch / "variation.onnx"
    onnx.save(model, path)
    all_feeds = feeds(model)[: 2 if FINITE_ONLY.search(case.nodes) else None]
    wanted = try_onnxruntime(path, all_feeds[0])
    if wanted is None:
        return ["not run by onnxruntime"]
    tolerance = 4e-3 if "float16" in case.inputs else 1e-4
    try:
        expect_faithful(tools, path, all_feeds, tolerance=tolerance)
    except Refused as refusal:
        expect("the window spans" in str(refusal), str(refusal))
        return ["refused for a window that is larger than its input"]
    if DISPUTED.search(tools.call("graph-opt", path)):
        return ["compared"]
    try:
        results = tools.run(path, all_feeds[0])
    except Refused as refusal:
        expect(any(part in str(refusal) for part in CANNOT_RUN), str(refusal))
        return ["compared"]
    expect_close(results, wanted, rtol=tolerance, atol=tolerance)
    return ["compared", "the same in graph-run"]
