"""The small models and programs of `test-files/onnx`, against onnxruntime."""

from pathlib import Path

import onnx

from judge.tools import (
    Report,
    Tools,
    expect,
    expect_close,
    expect_same_interface,
    random_feed,
    run_onnxruntime,
)

FOLDER = Path(__file__).resolve().parents[2] / "test-files" / "onnx"
SEEDS = range(4)


def judge_models(tools: Tools, report: Report) -> None:
    """Each `.onnx` that the lit tests read is the `.onnxtxt` beside it, compiled."""
    for source in sorted(FOLDER.glob("Inputs/*.onnxtxt")):
        with report.case(source.name):
            path = source.with_suffix(".onnx")
            model = onnx.load(path)
            expect(model == onnx.parser.parse_model(source.read_text()), f"{path} is out of date")
            text = tools.convert(path, "model.gir", "--dim=batch=2", "--dim=length=3")
            exported = tools.convert(text, "exported.onnx")
            expect_same_interface(onnx.load(exported), model)
            for feed in (random_feed(onnx.load(exported), seed) for seed in SEEDS):
                wanted = run_onnxruntime(path, feed)
                expect_close(run_onnxruntime(exported, feed), wanted)
                if "opaque" not in text.read_text():
                    expect_close(tools.run(text, feed), wanted)


def judge_programs(tools: Tools, report: Report) -> None:
    """Each program gives in onnxruntime what it gives in graph-run."""
    for path in sorted(FOLDER.glob("export-*.gir")):
        for passes in ([], ["-p", "outline,inplace"]):
            with report.case(" ".join([path.name, *passes])):
                exported = tools.convert(path, "exported.onnx", *passes)
                for feed in (random_feed(onnx.load(exported), seed) for seed in SEEDS):
                    expect_close(run_onnxruntime(exported, feed), tools.run(path, feed))
