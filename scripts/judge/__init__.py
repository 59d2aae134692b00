"""The suites of `judge_onnx.py`."""
