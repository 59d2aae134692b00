"""The small models and programs of `test-files/onnx`, against onnxruntime."""

from pathlib import Path

import onnx

from judge.fidelity import expect_faithful
from judge.tools import (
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
    for path in sorted(FOLDER.glob("export-*.gir")):
        for passes in ([], ["-p", "outline,inplace"]):
            with report.case(" ".join([path.name, *passes])):
                exported = tools.convert(path, "exported.onnx", *passes)
                for feed in (random_feed(onnx.load(exported), seed) for seed in SEEDS):
                    expect_close(run_onnxruntime(exported, feed), tools.run(path, feed))
