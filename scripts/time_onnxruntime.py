#!/usr/bin/env python3
"""Prints the median seconds of one inference in onnxruntime, on one thread, after a warm-up.

Usage: time_onnxruntime.py MODEL [NAME=SIZE]...
"""

import statistics
import sys
import time

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

WARM_UP = 3
RUNS = 7


def median_seconds(model: str, sizes: dict[str, int]) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    feed = {}
    for each in session.get_inputs():
        shape = [sizes.get(size, size) for size in each.shape]
        # The same ranges as graph-run's own inputs.
        feed[each.name] = (
            random.integers(0, 2, shape, dtype=np.int64)
            if each.type == "tensor(int64)"
            else random.uniform(-1, 1, shape).astype(np.float32)
        )
    seconds = []
    for _ in range(WARM_UP + RUNS):
        start = time.perf_counter()
        session.run(None, feed)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[WARM_UP:])


if __name__ == "__main__":
    bindings = (argument.split("=") for argument in sys.argv[2:])
    print(median_seconds(sys.argv[1], {name: int(size) for name, size in bindings}))
