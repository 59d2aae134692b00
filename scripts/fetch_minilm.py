#!/usr/bin/env python3
"""Downloads the ONNX export of all-MiniLM-L6-v2, unless it is cached, and prints its path."""

from pathlib import Path

from huggingface_hub import hf_hub_download


def fetch_minilm() -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


if __name__ == "__main__":
    print(fetch_minilm())
