"""Runs our programs and onnxruntime, compares what they give, and counts failures."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = Mapping[str, Array]


class Refused(Exception):
    """One of our programs turned its input down in good order."""


@dataclass
class Report:
    verbose: bool
    seed: int
    exports: Path | None = None
    failures: int = 0

    @contextmanager
    def case(self, name: str, *, quiet: bool = False) -> Iterator[None]:
        """Any exception inside is a failure of this case alone."""
        try:
            yield
        except Exception as error:  # noqa: BLE001
            self.failures += 1
            print(f"FAIL {name}: {type(error).__name__}: {str(error).strip()}", flush=True)
        else:
            if not quiet:
                print(f"ok   {name}", flush=True)


@dataclass
class Tools:
    binaries: Path
    scratch: Path

    def call(self, program: str, *arguments: str | Path) -> str:
        command = [self.binaries / program, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)
        if done.returncode == 1:
            raise Refused(done.stderr)
        expect(done.returncode == 0, f"{program} ended with {done.returncode}: {done.stderr}")
        return done.stdout

    def convert(self, source: Path, name: str, *flags: str, check: bool = True) -> Path:
        """Writes a file of the scratch folder with graph-opt, and has a model checked."""
        target = self.scratch / name
        self.call("graph-opt", source, *flags, "-o", target)
        if check and target.suffix == ".onnx":
            onnx.checker.check_model(target, full_check=True)
        return target

    def run(self, program: Path, feed: Feed, *flags: str) -> list[Array]:
        """The results of graph-run."""
        for stale in self.scratch.glob("result*.npy"):
            stale.unlink()
        inputs = []
        for index, (name, value) in enumerate(feed.items()):
            path = self.scratch / f"input{index}.npy"
            np.save(path, portable(value))
            inputs.append(f"--input={name}=@{path}")
        self.call("graph-run", program, *flags, *inputs, "--output-dir", self.scratch)
        count = len(list(self.scratch.glob("result*.npy")))
        return [np.load(self.scratch / f"result{index}.npy") for index in range(count)]


def portable(value: Array) -> Array:
    """NumPy's files have no bfloat16, so it travels as float32."""
    return value.astype(np.float32) if value.dtype.name == "bfloat16" else value


def run_onnxruntime(model: Path, feed: Feed) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return list(session.run(None, dict(feed)))


def host_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def declared_type(value: onnx.ValueInfoProto) -> tuple[tuple[int, ...], np.dtype[Any]]:
    tensor = value.type.tensor_type
    shape = tuple(axis.dim_value for axis in tensor.shape.dim)
    return shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)


def random_feed(model: onnx.ModelProto, seed: int, *, overrides: bool = False) -> dict[str, Array]:
    """Integers are small enough to index or count something; even seeds give true booleans.
    Inputs that have defaults get values only with `overrides`."""
    random = np.random.default_rng(seed)
    feed = {}
    for value in model.graph.input if overrides else host_inputs(model):
        shape, dtype = declared_type(value)
        if dtype.kind == "b":
            feed[value.name] = np.full(shape, seed % 2 == 0)
        elif dtype.kind in "iu":
            feed[value.name] = np.asarray(random.integers(0, 4, shape), dtype)
        else:
            feed[value.name] = np.asarray(random.uniform(-1, 1, shape), dtype)
    return feed


def expect(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def expect_close(
    actual: Sequence[Array], wanted: Sequence[Array], *, rtol: float = 1e-4, atol: float = 1e-5
) -> None:
    """Types and shapes must be the same, and so must all elements but floats."""
    for ours, theirs in zip(map(portable, actual), map(portable, wanted), strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
