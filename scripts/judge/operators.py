"""ONNX's own operator tests. Each must pass or be refused: none may give a wrong answer."""

import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

from judge.fidelity import expect_faithful
from judge.tools import (
    Array,
    Feed,
    Refused,
    Report,
    Tools,
    declared_type,
    expect,
    expect_close,
    portable,
    run_onnxruntime,
)

# Raise these when more pass, and keep docs/onnx.md in step.
LEAST_PASSED = 1868
LEAST_EXPORTED = 1516

# The inputs that decide the shape of a result, or which op a node is.
SHAPE_LIKE = {
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "Compress": [1],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "Dropout": [1, 2],
    "Expand": [1],
    "HammingWindow": [0],
    "HannWindow": [0],
    "Loop": [0, 1],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "ReduceL1": [1],
    "ReduceL2": [1],
    "ReduceLogSum": [1],
    "ReduceLogSumExp": [1],
    "ReduceMax": [1],
    "ReduceMean": [1],
    "ReduceMin": [1],
    "ReduceProd": [1],
    "ReduceSum": [1],
    "ReduceSumSquare": [1],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unpack": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}

BFLOAT16_RTOL = 2.0**-6

OPAQUE = "cannot run the opaque op"

DATA_DEPENDENT = "a shape that depends on data"

# By a part of our message, or else by an op of the model. Any other refusal is a failure.
REASONS = {
    "unsupported element type": "an element type that we lack",
    "is not a tensor": "a sequence or an optional",
    "is too old": "an opset before 9",
    "of the domain": "an op of another domain",
}
OPS_BY_REASON = {
    "a sequence or an optional": "OptionalGetElement OptionalHasElement",
    "random numbers": "Bernoulli RandomUniformLike Dropout",
    DATA_DEPENDENT: "NonMaxSuppression NonZero Unique ImageDecoder",
    "an op that we lack": "BitCast DeformConv DequantizePacked Det MaxUnpool MelWeightMatrix "
    "RoiAlign TfIdfVectorizer",
    "a form of an op that we lack": "AveragePool BatchNormalization DFT MaxPool",
}
NOT_STATIC = ("is not a constant", "are not constants", "types are static", OPAQUE)


def judge(tools: Tools, report: Report) -> None:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    tally: Counter[str] = Counter()
    for case in cases:
        with report.case(case.name, quiet=True):
            tally.update(judge_case(tools, case, report))
    for outcome, count in sorted(tally.items()):
        print(f"     {count:5} {outcome}")
    with report.case(f"{len(cases)} operator tests"):
        expect(tally["passed"] >= LEAST_PASSED, f"fewer than {LEAST_PASSED} passed")
        exported = tally["passed in onnxruntime after export"]
        expect(exported >= LEAST_EXPORTED, f"fewer than {LEAST_EXPORTED} passed after export")


def judge_case(tools: Tools, case: TestCase, report: Report) -> list[str]:
    assert case.model
    assert case.data_sets
    [(inputs, outputs)] = case.data_sets
    names = [value.name for value in case.model.graph.input]
    feed = {n: array for n, x in zip(names, inputs, strict=True) if (array := dense(x)) is not None}
    path = tools.scratch / "case.onnx"
    model = bind_shape_like_inputs(case.model, feed)
    defaults = tools.scratch / "defaults.onnx"
    onnx.save(model, defaults)
    bound = {tensor.name for tensor in model.graph.initializer}
    for value in [value for value in model.graph.input if value.name in bound]:
        model.graph.input.remove(value)
    onnx.save(model, path)
    wanted = [array for output in outputs if (array := dense(output)) is not None]
    try:
        results = tools.run(path, feed)
    except Refused as refusal:
        if report.verbose:
            print(f"     {case.name}: {str(refusal).splitlines()[0]}")
        if (reason := reason_for(case.model, str(refusal))) is None:
            raise
        if OPAQUE in str(refusal):
            expect_result_types(tools, path, wanted)
            expect_faithful(tools, path, [] if is_random(case) else [feed])
        return [f"refused for {reason}"]

    expect_wanted(results, wanted, case)
    expect_faithful(tools, path, [feed], tolerance=case.rtol)
    if bound:
        expect_wanted(tools.run(defaults, feed), wanted, case)
        expect_faithful(tools, defaults, [feed], tolerance=case.rtol)
    exported = tools.convert(path, "exported.onnx")
    expect_wanted(tools.run(exported, feed), wanted, case)
    if not onnxruntime_passes(path, feed, wanted, case):
        return ["passed"]
    expect_wanted(run_onnxruntime(exported, feed), wanted, case)
    return ["passed", "passed in onnxruntime after export"]


def reason_for(model: onnx.ModelProto, message: str) -> str | None:
    ops = {node.op_type for node in model.graph.node}
    reasons = [reason for part, reason in REASONS.items() if part in message]
    if any(node.domain for node in model.graph.node):
        reasons.append(REASONS["of the domain"])
    reasons += [reason for reason, names in OPS_BY_REASON.items() if ops & set(names.split())]
    # A function body computes shapes from inputs that its op takes as constants.
    if len(ops) > 1 and any(part in message for part in NOT_STATIC):
        reasons.append(DATA_DEPENDENT)
    return reasons[0] if reasons else None


def is_random(case: TestCase) -> bool:
    return any(word in case.name for word in ("bernoulli", "random", "training_dropout"))


def expect_result_types(tools: Tools, model: Path, wanted: list[Array]) -> None:
    """Import works out the types of many opaque ops, and export declares them."""
    exported = tools.convert(model, "exported.onnx", check=False)
    ours = [declared_type(value) for value in onnx.load(exported).graph.output]
    theirs = [(array.shape, array.dtype) for array in wanted]
    expect(ours == theirs, f"the results are {ours}, not {theirs}")


def expect_wanted(results: list[Array], wanted: list[Array], case: TestCase) -> None:
    """An expanded test wants the numbers of the op that it expands, which rounds less often.
    ONNX's own runner also allows any bfloat16 result two units in the last place."""
    for result, output in zip(results, wanted, strict=True):
        is_inexact = "_expanded" in case.name and portable(output).dtype.kind == "f"
        ulp = epsilon(output) if is_inexact else 0
        rtol = max(case.rtol, 2 * ulp, BFLOAT16_RTOL * (output.dtype.name == "bfloat16"))
        expect_close([result], [output], rtol=rtol, atol=max(case.atol, ulp))


def epsilon(floats: Array) -> float:
    return 2.0**-7 if floats.dtype.name == "bfloat16" else float(np.finfo(floats.dtype).eps)


def dense(value: object) -> Array | None:
    """None for a sequence or a missing optional."""
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic) else None


def bind_shape_like_inputs(original: onnx.ModelProto, feed: dict[str, Array]) -> onnx.ModelProto:
    """Moves them from the feed to the initializers of a copy, which makes them defaults."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    for node in model.graph.node:
        for index, name in enumerate(node.input):
            if index in SHAPE_LIKE.get(node.op_type, []) and name in feed:
                model.graph.initializer.append(onnx.numpy_helper.from_array(feed.pop(name), name))
    return model


def onnxruntime_passes(model: Path, feed: Feed, wanted: list[Array], case: TestCase) -> bool:
    """It lacks some types and opsets, and then cannot judge our export either."""
    try:
        expect_wanted(run_onnxruntime(model, feed), wanted, case)
    except Exception:  # noqa: BLE001
        return False
    return True
