"""Real networks: MiniLM, and the nine that come with the onnx package."""

from pathlib import Path

import numpy as np
import onnx

from fetch_minilm import fetch_minilm
from judge.fidelity import expect_faithful, expect_same_metadata
from judge.tools import (
    Report,
    Tools,
    expect,
    expect_close,
    random_feed,
    run_onnxruntime,
)

CLEAN_UP = "canonicalize,cse,transpose-to-identity,dce"
PIPELINES = [CLEAN_UP] + [
    f"{CLEAN_UP},{passes}"
    for passes in (
        "inplace",
        "outline",
        "auto-shard{ipus=4},pipeline",
        "auto-shard{ipus=4},pipeline,outline,inplace",
    )
]
DIMS = ["--dim=batch_size=1", "--dim=sequence_length=16"]
MOST_MINILM_NODES = 317
MINILM_FEED = {
    "input_ids": np.random.default_rng(0).integers(1000, 30000, (1, 16)),
    "attention_mask": np.array([[1] * 13 + [0] * 3]),
    "token_type_ids": np.array([[0] * 8 + [1] * 8]),
}


def judge_minilm(tools: Tools, report: Report) -> None:
    model, feed = fetch_minilm(), MINILM_FEED
    wanted = run_onnxruntime(model, feed)
    with report.case("MiniLM in graph-run"):
        expect_close(tools.run(model, feed, *DIMS), wanted, rtol=0, atol=1e-4)
    text = tools.convert(model, "minilm.gir", *DIMS)
    with report.case("MiniLM as text"):
        expect(text.stat().st_size < 1_000_000, "the text has 1 MB or more")
        expect_close(tools.run(text, feed), wanted, rtol=0, atol=1e-4)
    with report.case("MiniLM to ONNX"):
        expect(expect_faithful(tools, model, [feed], *DIMS) == 1, "nothing was compared")
    for passes in PIPELINES:
        with report.case(f"MiniLM exported after {passes}"):
            path = tools.convert(text, "minilm.onnx", "-p", passes)
            expect_close(run_onnxruntime(path, feed), wanted, rtol=0, atol=1e-4)
            exported = onnx.load(path)
            expect_same_metadata(exported, onnx.load(model), nodes=False)
            if passes == CLEAN_UP:
                nodes = sum(node.op_type != "Constant" for node in exported.graph.node)
                print(f"     {nodes:5} nodes, constants aside")
                expect(nodes <= MOST_MINILM_NODES, f"more than {MOST_MINILM_NODES} nodes are left")


def judge_light_networks(tools: Tools, report: Report) -> None:
    paths = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))
    expect(len(paths) == 9, "the onnx package no longer has nine light networks")
    for path in paths:
        with report.case(path.stem):
            model = with_probes(onnx.load(path))
            original, feed = tools.scratch / "network.onnx", random_feed(model, seed=0)
            onnx.save(model, original)
            expect(expect_faithful(tools, original, [feed]) == 1, "nothing was compared")
            text = tools.convert(tools.convert(original, "exported.onnx"), "again.gir")
            if "opaque" not in text.read_text():
                wanted = run_onnxruntime(original, feed)
                # The first output is the softmax of huge and nearly equal numbers.
                expect_close(tools.run(text, feed)[1:], wanted[1:], rtol=1e-3, atol=1e-4)


def with_probes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Their weights are uniform, so every class scores alike. Inner values tell more."""
    inferred = onnx.shape_inference.infer_shapes(model)
    types = {value.name: value for value in inferred.graph.value_info}
    pools = [node.output[0] for node in model.graph.node if node.op_type.endswith("Pool")]
    model.graph.output.extend(types[name] for name in pools if name in types)
    return model
