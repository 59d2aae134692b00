#!/usr/bin/env python3
"""Exports models of the Hugging Face hub through both of PyTorch's ONNX exporters.

Each becomes NAME-torchscript.onnx and NAME-dynamo.onnx, with sample inputs in NAME.npz, for
`judge_onnx.py --exports`. It needs PyTorch, timm, onnxscript and transformers 4.52.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import timm  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from numpy.typing import NDArray

Array = NDArray[Any]

RANDOM = np.random.default_rng(0)


@dataclass
class Model:
    load: Callable[[], Any]
    inputs: dict[str, Array]
    # For each input, the axes whose sizes stay symbolic.
    symbolic: dict[str, dict[int, str]] = field(default_factory=dict)


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers model the positional inputs and the one output that export wants."""

    def __init__(self, inner: Any, names: list[str]) -> None:
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, *inputs: Any) -> Any:
        return self.inner(**dict(zip(self.names, inputs, strict=True)))[0]


def hub(name: str, task: str, inputs: dict[str, Array], **options: str) -> Model:
    def load() -> Any:
        inner = getattr(transformers, f"AutoModel{task}").from_pretrained(name, **options)
        inner.config.use_cache = False
        return FirstOutput(inner, list(inputs))

    is_text = "input_ids" in inputs
    return Model(
        load, inputs, {x: {1: "sequence"} for x in ("input_ids", "attention_mask") if is_text}
    )


def floats(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def tokens(length: int) -> Array:
    return RANDOM.integers(1000, 30000, (1, length))


TEXT = {"input_ids": tokens(16), "attention_mask": np.array([[1] * 13 + [0] * 3])}
IMAGE = {"pixel_values": floats(1, 3, 224, 224)}
DECODER = {"decoder_input_ids": tokens(4)}
SPEECH = {"input_features": floats(1, 80, 3000)}
# With its default attention, a decoder exports through dynamo only for one length.
EAGER = {"attn_implementation": "eager"}

MODELS = {
    "resnet18": Model(
        lambda: timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True), IMAGE
    ),
    "distilbert": hub(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "ForSequenceClassification",
        TEXT,
    ),
    "distilgpt2": hub("distilbert/distilgpt2", "ForCausalLM", TEXT, **EAGER),
    "smollm2": hub("HuggingFaceTB/SmolLM2-135M-Instruct", "ForCausalLM", TEXT, **EAGER),
    "dinov2": hub("facebook/dinov2-small", "", IMAGE),
    "whisper": hub("openai/whisper-tiny", "ForSpeechSeq2Seq", SPEECH | DECODER),
    "t5": hub("google-t5/t5-small", "ForSeq2SeqLM", TEXT | DECODER),
    "detr": hub("facebook/detr-resnet-50", "ForObjectDetection", IMAGE),
}


def export(name: str, model: Model, folder: Path) -> None:
    module = model.load().eval()
    inputs = tuple(map(torch.from_numpy, model.inputs.values()))
    axes = tuple(model.symbolic.get(x) for x in model.inputs)
    exporters: dict[str, dict[str, Any]] = {
        "torchscript": {"dynamo": False, "dynamic_axes": model.symbolic},
        "dynamo": {"dynamo": True, "dynamic_shapes": (axes,) if model.symbolic else None},
    }
    np.savez(folder / f"{name}.npz", allow_pickle=False, **model.inputs)
    for exporter, options in exporters.items():
        path = folder / f"{name}-{exporter}.onnx"
        with torch.no_grad():
            torch.onnx.export(module, inputs, path, input_names=list(model.inputs), **options)
        print(path, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models go")
    parser.add_argument("--only", action="append", choices=MODELS, help="export just this model")
    flags = parser.parse_args()

    flags.folder.mkdir(parents=True, exist_ok=True)
    for name in flags.only or MODELS:
        export(name, MODELS[name], flags.folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
