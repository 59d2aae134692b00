"""Variations of the basic ops. A family gives inputs and nodes, in ONNX's text syntax."""

from collections.abc import Iterator
from itertools import product

FLOATS = ("float", "double", "float16")
NUMBERS = (*FLOATS, "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64")
INT_MAX, LONG_MAX = 2**31 - 1, 2**63 - 1


def constant(name: str, entries: object, elem: str = "int64") -> str:
    if not isinstance(entries, list):
        return f"{name} = Constant <value = {elem} {{{entries}}}> ()\n"
    return f"{name} = Constant <value = {elem}[{len(entries)}] {{{str(entries)[1:-1]}}}> ()\n"


def with_lists(opset: int, since: int, op: str, more: str = "", **lists: list[int] | None) -> str:
    """A node on `x` whose lists are attributes before the opset `since`, and inputs from then on."""
    given = {name: entries for name, entries in lists.items() if entries is not None}
    if opset >= since:
        constants = "".join(constant(name, entries) for name, entries in given.items())
        return f"{constants} {op} {f'<{more}>' * bool(more)} ({', '.join(['x', *given])})"
    attributes = [f"{name}: ints = {entries}" for name, entries in given.items()]
    listed = ", ".join(filter(None, [*attributes, more]))
    return f"{op} {f'<{listed}>' * bool(listed)} (x)"


def elementwise(opset: int) -> Iterator[tuple[str, str]]:
    unary = ("Neg", "Abs", "Relu", "Reciprocal", "Erf", "Sigmoid", "Identity", "Sum", "Dropout")
    binary = ("Add", "Sub", "Mul", "Max", "Min", "Mean", "Sum", "Equal", "Less", "GreaterOrEqual")
    for elem in NUMBERS:
        for op in unary:
            yield f"{elem}[2,3] x", f"y = {op} (x)"
        for op, shape in product(binary, ("2,3", "3")):
            yield f"{elem}[2,3] x, {elem}[{shape}] z", f"y = {op} (x, z)"
        yield f"bool[3] c, {elem}[2,3] x, {elem} z", "y = Where (c, x, z)"
        yield f"{elem}[2,3] x, {elem}[3,2] z", "y = MatMul (x, z)"
        for op in ("Div", "Mod", "Mod <fmod = 1>", "Pow"):
            yield f"{elem}[2,3] x", constant("k", 3, elem) + f"y = {op} (x, k)"
        yield f"{elem}[2,3] x", constant("k", 2) + "y = Pow (x, k)"
    yield "bool[4] x, bool[4] z", "y = Xor (x, z)"


def defaults(opset: int) -> Iterator[tuple[str, str]]:
    for elem in (*FLOATS, "int32", "uint8"):
        x = f"{elem}[2,3] x"
        yield x, "y = Clip (x)"
        yield x, "y, y_mask = Dropout (x)"
        if opset < 11:
            for bounds in ("min = 0.5", "max = 0.5", "min = 1.0, max = -1.0"):
                yield x, f"y = Clip <{bounds}> (x)"
        else:
            for bounds in ("low", ", high", "low, high"):
                yield f"{x}, {elem} low, {elem} high", f"y = Clip (x, {bounds})"
        for to in (2, 6, 7, 9, 10):
            yield x, f"y = Cast <to = {to}> (x)"
    for axis in ("", "<axis = 0>", "<axis = 1>", "<axis = 2>", "<axis = -2>"):
        for op in ("Softmax", "Flatten"):
            yield "float[2,3,2] x", f"y = {op} {axis} (x)"
        yield "float[2,2,2] x, float[2] s", f"y, y1, y2 = LayerNormalization {axis} (x, s)"
        yield "float[2,4,2] x", f"y, y1 = Split {axis} (x)"
    for more in ("", "<epsilon = 0.5>"):
        yield (
            "float[2,3,2] x, float[3] s",
            f"v = Abs (s) y = BatchNormalization {more} (x, s, s, s, v)",
        )
    for more in ("", "<alpha = 0.5, transA = 1>", "<beta = 0.0>", "<beta = 2.0, transB = 1>"):
        yield "float[3,3] x, float[3] c", f"y = Gemm {more} (x, x, c)"
    for start, limit, delta in ((0.1, 90.0, 0.1), (5000.0, 5000.5, 0.001), (3.0, -3.0, -0.7)):
        bounds = constant("a", start, "float") + constant("b", limit, "float")
        yield "float x", bounds + constant("c", delta, "float") + "r = Range (a, b, c) y = Sin (r)"


def reductions(opset: int) -> Iterator[tuple[str, str]]:
    ops = {"ReduceSum": 13, "ReduceMean": 18, "ReduceMax": 18, "ReduceMin": 18}
    types = ("float[2,3]", "float[0,3]", "int32[2,3]", "int64[0,3]", "uint8[2,3]")
    for (op, since), x, axes in product(ops.items(), types, (None, [], [0], [-1])):
        for more in ("", "keepdims = 0", "noop_with_empty_axes = 1"):
            yield f"{x} x", with_lists(opset, since, f"y = {op}", more, axes=axes)


def rearrangements(opset: int) -> Iterator[tuple[str, str]]:
    for axes, op in product((None, [], [0], [-1], [2, 0]), ("Squeeze", "Unsqueeze")):
        if (axes or op == "Squeeze") and (opset >= 11 or axes in (None, [0])):
            yield "float[1,3,1] x", with_lists(opset, 13, f"y = {op}", axes=axes)
    for shape, more in product(([0, -1], [-1], [3, 0, 2], [6, 1]), ("", "allowzero = 1")):
        yield "float[2,3] x", with_lists(opset, 5, "y = Reshape", more, shape=shape)
    yield "float[3,1] x", with_lists(opset, 0, "y = Expand", shape=[2, 1, 2])
    yield "float[5,2] x", with_lists(opset, 13, "y, y1, y2 = Split", split=[2, 0, 3])
    yield "float[5,2] x", "y, y1, y2 = Split <num_outputs = 3> (x)"
    pads = ([0, 2, 1, 1], [0, -1, 0, 2], [1, 2, -1, -1], [0, 0, 0, 6], [0, -4, 0, 1])
    for amounts, mode, elem in product(
        pads, ("constant", "edge", "reflect", "wrap"), ("float", "int32")
    ):
        yield f"{elem}[2,4] x", with_lists(opset, 11, "y = Pad", f'mode = "{mode}"', pads=amounts)


def slices(opset: int) -> Iterator[tuple[str, str]]:
    bounds = (0, 2, 9, -1, -9, INT_MAX, LONG_MAX, -LONG_MAX)
    for start, end, step in product(bounds, bounds, (1, 2, -1, -3) if opset >= 10 else (1,)):
        steps = [step] if opset >= 10 else None
        yield (
            "float[5] x",
            with_lists(opset, 10, "y = Slice", starts=[start], ends=[end], axes=[0], steps=steps),
        )


def run_time_slices(opset: int) -> Iterator[tuple[str, str]]:
    users = (
        "y = Identity (s)",
        "y = Shape (s)",
        "y = Flatten <axis = 0> (s)",
        "t = Relu (s) y = Transpose (t)",
        "t = Shape (s) y = ConstantOfShape (t)",
        "y = Slice (s, last, far, axis)",
        "y = Concat <axis = 0> (s, x)",
    )
    lists = constant("axis", [0]) + constant("last", [-1]) + constant("far", [LONG_MAX])
    for user, length, step in product(users if opset >= 10 else (), (0, 1, 2, -2, 5), (1, 2, -1)):
        head = lists + constant("n", [length]) + constant("step", [step])
        for bounds in ("e = Add (i, n) s = Slice (x, i, e", "b = Sub (i, n) s = Slice (x, b, i"):
            yield "float[5,2] x, int64[1] i", f"{head} {bounds}, axis, step) {user}"
    if opset >= 10:
        window = "e = Add (i, n) y = Slice (x, i, e)"
        yield "float[5,4] x, int64[2] i", constant("n", [2, 1]) + window
        yield "float[5,4] x, int32[1] i", constant("n", [2], "int32") + window


def windows(opset: int) -> Iterator[tuple[str, str]]:
    paddings = ["pads = [0, 0]", "pads = [1, 1]", "pads = [0, 1]"]
    paddings += [f'auto_pad = "{mode}"' for mode in ("VALID", "SAME_UPPER", "SAME_LOWER")]
    for size, window, stride, padding in product((2, 7, 8), (1, 2, 3), (1, 2, 4), paddings):
        common = f"kernel_shape = [{window}], strides = [{stride}], {padding}"
        for dilation in ("", ", dilations = [2]", ", dilations = [3]"):
            x = f"float[1,1,{size}] x"
            yield f"{x}, float[2,1,{window}] w", f"y = Conv <{common}{dilation}> (x, w)"
            for ceil in ("", ", ceil_mode = 1") if opset >= 10 else ("",):
                yield x, f"y = MaxPool <{common}{dilation}{ceil}> (x)"
                for count in ("", ", count_include_pad = 1"):
                    yield x, f"y = AveragePool <{common}{dilation}{ceil}{count}> (x)"


def control_flow(opset: int) -> Iterator[tuple[str, str]]:
    body = "body = step (int64 i, bool on, float[2] a) => (bool go, float[2] b)"
    for count, condition, test in product(
        ("n", '""'), ("c", '""'), ("Identity (c)", "Less (i, two)")
    ):
        if count == "n" or "Less" in test:
            loop = f"y = Loop ({count}, {condition}, x) <{body} {{ go = {test} b = Add (a, x) }}>"
            yield "float[2] x, int64 n, bool c", constant("two", 2) + loop
    for direction, axis in product((0, 1), (0, 1)):
        layout = f"scan_input_directions = [{direction}], scan_output_axes = [{axis}], num_scan_inputs = 1"
        step = "body = step (float[2] row) => (float[2] out) { out = Neg (row) }"
        yield "float[3,2] x", f"y = Scan (x) <{layout}, {step}>"


FAMILIES = (
    elementwise,
    defaults,
    reductions,
    rearrangements,
    slices,
    run_time_slices,
    windows,
    control_flow,
)
