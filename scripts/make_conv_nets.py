#!/usr/bin/env python3
"""Writes ResNet-18 and MobileNetV2 with seeded random weights into a folder, to be timed.

They have the layers of torchvision's models as PyTorch exports them, with each batch norm folded
into its convolution.
"""

import math
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

IMAGE = [1, 3, 224, 224]
CLASSES = 1000


class Net:
    """A graph under construction. Values are known by name."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, values: object) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def weight(self, *shape: int) -> str:
        deviation = math.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1
        return self.constant(self.random.normal(0, deviation, shape))

    def node(self, op: str, *inputs: str, **attributes: int | list[int]) -> str:
        node = helper.make_node(op, inputs, [f"v{len(self.nodes)}"])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def conv(
        self, x: str, channels: int, filters: int, size: int, stride: int = 1, groups: int = 1
    ) -> str:
        w, bias = self.weight(filters, channels // groups, size, size), self.weight(filters)
        pads = [size // 2] * 4
        return self.node("Conv", x, w, bias, strides=[stride] * 2, pads=pads, group=groups)

    def classify(self, x: str, channels: int) -> onnx.ModelProto:
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        y = self.node("Gemm", x, self.weight(CLASSES, channels), self.weight(CLASSES), transB=1)
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, IMAGE)
        scores = helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, [1, CLASSES])
        graph = helper.make_graph(self.nodes, "main", [image], [scores], self.weights)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def resnet18() -> onnx.ModelProto:
    net, channels = Net(), 64
    x = net.node("Relu", net.conv("image", 3, channels, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for filters in [64, 64, 128, 128, 256, 256, 512, 512]:
        stride = filters // channels
        y = net.node("Relu", net.conv(x, channels, filters, 3, stride))
        y = net.conv(y, filters, filters, 3)
        shortcut = x if stride == 1 else net.conv(x, channels, filters, 1, stride)
        x, channels = net.node("Relu", net.node("Add", y, shortcut)), filters
    return net.classify(x, channels)


def mobilenet_v2() -> onnx.ModelProto:
    net, channels = Net(), 32
    bounds = net.constant(0), net.constant(6)
    x = net.node("Clip", net.conv("image", 3, channels, 3, 2), *bounds)
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for filters, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            y, wide = x, channels
            if filters > 16:
                wide = 6 * channels
                y = net.node("Clip", net.conv(x, channels, wide, 1), *bounds)
            y = net.node("Clip", net.conv(y, wide, wide, 3, stride, groups=wide), *bounds)
            y = net.conv(y, wide, filters, 1)
            x, channels = net.node("Add", x, y) if filters == channels else y, filters
    return net.classify(net.node("Clip", net.conv(x, channels, 1280, 1), *bounds), 1280)


if __name__ == "__main__":
    onnx.save(resnet18(), Path(sys.argv[1]) / "resnet18.onnx")
    onnx.save(mobilenet_v2(), Path(sys.argv[1]) / "mobilenet_v2.onnx")
