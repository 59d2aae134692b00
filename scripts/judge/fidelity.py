"""The two promises of ONNX to ONNX: the same results in onnxruntime, and the same metadata."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx

from judge.tools import Array, Feed, Tools, expect, expect_close, run_onnxruntime

MODEL_FIELDS = ("ir_version", "producer_name", "producer_version", "domain", "model_version")
OVERRIDES_SINCE = 4


def expect_faithful(
    tools: Tools, source: Path, feeds: Sequence[Feed], *flags: str, tolerance: float = 1e-4
) -> int:
    """Exports a model directly and by way of text. Gives the number of feeds that it compared:
    onnxruntime lacks some ops and opsets, and refuses some inputs."""
    model, is_valid = onnx.load(source), passes_checker(source)
    direct = tools.convert(source, "direct.onnx", *flags, check=is_valid)
    text = tools.convert(source, "faithful.gir", *flags)
    indirect = tools.convert(text, "indirect.onnx", check=False)
    expect(indirect.read_bytes() == direct.read_bytes(), "the text exports as another model")
    expect_same_metadata(onnx.load(direct), model)
    compared = 0
    for feed in feeds:
        if (wanted := try_onnxruntime(source, feed)) is not None:
            expect_close(run_onnxruntime(direct, feed), wanted, rtol=tolerance, atol=tolerance / 10)
            compared += 1
    return compared


def passes_checker(model: Path) -> bool:
    with suppress(onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        onnx.checker.check_model(model, full_check=True)
        return True
    return False


def try_onnxruntime(model: Path, feed: Feed) -> list[Array] | None:
    with suppress(Exception):
        return run_onnxruntime(model, feed)
    return None


def expect_same_metadata(
    exported: onnx.ModelProto, source: onnx.ModelProto, *, nodes: bool = True
) -> None:
    ours, theirs = summary(exported), summary(source)
    for key, value in theirs.items():
        expect(ours[key] == value, f"{key} is {ours[key]}, not {value}")
    makers = {node.output[0]: node for node in exported.graph.node if node.output}
    records = {value.name: value for value in exported.graph.value_info}
    recorded = {value.name: value for value in source.graph.value_info}
    for node in lasting_nodes(source) if nodes else ():
        name = node.output[0]
        expect(name in makers, f"the value `{name}` is gone")
        found, wanted = node_summary(makers[name]), node_summary(node)
        expect(found == wanted, f"the node of `{name}` is {found}, not {wanted}")
        if name in recorded and any(described := description(recorded[name])):
            expect(description(records[name]) == described, f"`{name}` has another description")


def summary(model: onnx.ModelProto) -> dict[str, Any]:
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    if model.ir_version >= OVERRIDES_SINCE:
        # A loop's scan outputs need a constant number of rows.
        scanning = (
            n for n in graph.node if n.op_type == "Loop" and len(n.output) + 2 > len(n.input)
        )
        constants &= {name for node in scanning for name in node.input[:2]}
    inputs = [value for value in graph.input if value.name not in constants]
    names = {value.name for value in inputs}
    defaults = (tensor for tensor in graph.initializer if tensor.name in names)
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    return {field: getattr(model, field) for field in MODEL_FIELDS} | {
        "the model": description(model),
        "the graph": (graph.name, description(graph)),
        "the opsets": opsets,
        "the inputs": [(value.name, description(value)) for value in inputs],
        "the outputs": [(value.name, description(value)) for value in graph.output],
        "the defaults": {t.name: onnx.numpy_helper.to_array(t).tobytes() for t in defaults},
    }


def description(holder: Any) -> tuple[str, list[tuple[str, str]]]:
    return holder.doc_string, [(entry.key, entry.value) for entry in holder.metadata_props]


def node_summary(node: onnx.NodeProto) -> tuple[object, ...]:
    graphs = (each.g for each in node.attribute if each.type == onnx.AttributeProto.GRAPH)
    return node.name, description(node), sorted((each.name, description(each)) for each in graphs)


def lasting_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    """Those that depend on the elements of an input, and so cannot be folded. A call of a function
    and a `Scan` become several nodes, which share out the metadata."""
    constants = {tensor.name for tensor in model.graph.initializer}
    varying = {value.name for value in model.graph.input} - constants
    split_up = {function.name for function in model.functions} | {"Scan"}
    for node in model.graph.node:
        reads = node.input[:1] if node.op_type == "CastLike" else node.input
        if node.op_type not in ("Shape", "Size") and varying.intersection(reads):
            varying.update(name for name in node.output if name)
            if node.op_type not in split_up and node.output[0]:
                yield node
