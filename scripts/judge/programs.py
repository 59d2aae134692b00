"""The small models and programs of `test-files/onnx`, against onnxruntime."""

from pathlib import Path

import onnx
import onnx.version_converter

from judge.fidelity import expect_faithful
from judge.tools import (
    Refused,
    Report,
    Tools,
    expect,
    expect_close,
    random_feed,
    run_onnxruntime,
)

FOLDER = Path(__file__).resolve().parents[2] / "test-files" / "onnx"
SEEDS = range(4)
DIMS = {"batch": 2, "length": 3}


def judge_models(tools: Tools, report: Report) -> None:
    """Each `.onnx` that the lit tests read is the `.onnxtxt` beside it, compiled."""
    for source in sorted(FOLDER.glob("Inputs/*.onnxtxt")):
        with report.case(source.name):
            path = source.with_suffix(".onnx")
            model = onnx.load(path)
            expect(model == onnx.parser.parse_model(source.read_text()), f"{path} is out of date")
            sizes = {
                axis.dim_param for x in model.graph.input for axis in x.type.tensor_type.shape.dim
            }
            dims = [f"--dim={name}={size}" for name, size in DIMS.items() if name in sizes]
            text = tools.convert(path, "model.gir", *dims)
            exported = onnx.load(tools.convert(text, "exported.onnx", check=False))
            feeds = [random_feed(exported, seed) for seed in SEEDS]
            feeds += [random_feed(exported, seed, overrides=True) for seed in SEEDS]
            expect(
                expect_faithful(tools, path, feeds, *dims) >= len(SEEDS), "too little was compared"
            )
            for feed in feeds if "opaque" not in text.read_text() else []:
                expect_close(tools.run(text, feed), run_onnxruntime(path, feed))


def judge_programs(tools: Tools, report: Report) -> None:
    """Each program gives in onnxruntime what it gives in graph-run."""
    for path in sorted([*FOLDER.glob("export-*.gir"), *FOLDER.glob("nodes-*.gir")]):
        for passes in ([], ["-p", "outline,inplace"]):
            with report.case(" ".join([path.name, *passes])):
                exported = tools.convert(path, "exported.onnx", *passes)
                for feed in (random_feed(onnx.load(exported), seed) for seed in SEEDS):
                    expect_close(run_onnxruntime(exported, feed), tools.run(path, feed))


OLD_MODELS = {
    "Add of opset 6": """<ir_version: 3, opset_import: ["" : 6]>
        old (float[2, 3] x, float[3] b) => (float[2, 3] y) { y = Add <broadcast = 1> (x, b) }""",
    "Gemm of opset 6": """<ir_version: 3, opset_import: ["" : 6]>
        old (float[2, 2] x, float[2] c) => (float[2, 2] y) { y = Gemm <broadcast = 1> (x, x, c) }""",
    "Scan of opset 8": """<ir_version: 3, opset_import: ["" : 8]>
        old (float[1, 2] first, float[1, 3, 2] rows) => (float[1, 2] sum) {
          sum = Scan <num_scan_inputs = 1, body = step (float[2] a, float[2] row) => (float[2] b) {
            b = Add (a, row)
          }> ("", first, rows)
        }""",
}


def judge_conversions(tools: Tools, report: Report) -> None:
    """Where an error advises ONNX's version converter, what that gives must import and run."""
    advised = 0
    for name, text in OLD_MODELS.items():
        with report.case(name):
            model, path = onnx.parser.parse_model(text), tools.scratch / "old.onnx"
            onnx.save(model, path)
            try:
                tools.convert(path, "old.gir")
            except Refused as refusal:
                if "onnx.version_converter.convert_version(model, 18)" in str(refusal):
                    advised += 1
                    converted = onnx.version_converter.convert_version(model, 18)
                    onnx.save(converted, path)
                    feed = random_feed(converted, seed=0)
                    expect_close(tools.run(path, feed), run_onnxruntime(path, feed))
    with report.case("the version converter"):
        expect(advised > 0, "no error advises it")
