#!/usr/bin/env python3
"""Judges ONNX import and export from outside, against onnx and onnxruntime."""

import argparse
import sys
import tempfile
from pathlib import Path

from judge import models, networks, operators, programs, variations
from judge.tools import Report, Tools

SUITES = {
    "operators": operators.judge,
    "variations": variations.judge,
    "models": programs.judge_models,
    "programs": programs.judge_programs,
    "light": networks.judge_light_networks,
    "minilm": networks.judge_minilm,
    "published": models.judge_published,
    "exported": models.judge_exported,
    "converted": programs.judge_conversions,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder of graph-opt and graph-run")
    parser.add_argument("--only", action="append", choices=SUITES, help="run just this suite")
    parser.add_argument("--verbose", action="store_true", help="list each refused operator test")
    parser.add_argument("--seed", type=int, default=0, help="chooses among the variations")
    parser.add_argument("--exports", type=Path, help="the folder that export_models.py filled")
    flags = parser.parse_args()
    if "exported" in (flags.only or []) and not flags.exports:
        parser.error("the suite `exported` needs --exports")

    report = Report(verbose=flags.verbose, seed=flags.seed, exports=flags.exports)
    for name in flags.only or SUITES:
        with tempfile.TemporaryDirectory(prefix="judge-onnx-") as scratch:
            SUITES[name](Tools(flags.binaries.resolve(), Path(scratch)), report)
    print(f"{report.failures} failed" if report.failures else "all passed")
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
