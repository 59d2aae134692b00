"""Variations of the layers of networks, in the form of `families`."""

from collections.abc import Iterator
from itertools import product

from judge.families import FLOATS, constant, with_lists

Cases = Iterator[tuple[str, str]]


def centered(shape: str, nodes: str, more: str = "") -> tuple[str, str]:
    """Gives the nodes an `x` of both signs, where a feed has positive floats."""
    spread = constant("eight", 8, "float") + "logarithm = Log (u) x = Mul (logarithm, eight)"
    return ", ".join(filter(None, [f"float[{shape}] u", more])), f"{spread} {nodes}"


def activations(opset: int) -> Cases:
    plain = "Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Selu Shrink Softplus Softsign Swish"
    plain += " ThresholdedRelu Sign IsInf IsNaN Floor Ceil Round Atan Sinh Asinh LogSoftmax Hardmax"
    varied = [f"{op} <alpha = 0.3>" for op in ("Celu", "Elu", "LeakyRelu", "Swish", "Selu")]
    varied += ['Gelu <approximate = "tanh">', "HardSigmoid <alpha = 0.1, beta = 0.7>"]
    varied += ["Shrink <bias = 1.0, lambd = 2.0>", "IsInf <detect_negative = 0>"]
    varied += ["LogSoftmax <axis = 0>", "Hardmax <axis = 1>"]
    for op, elem in product(plain.split() + varied, FLOATS):
        yield f"{elem}[2,3,4] x", f"y = {op} (x)"
        yield centered("2,3,4", f"y = {op} (x)")
    for slope in ("1", "3,1", "4"):
        yield centered("2,3,4", "y = PRelu (x, s)", f"float[{slope}] s")
    for elem in ("int8", "uint8", "int32", "uint64"):
        yield f"{elem}[5] x", "y = Sign (x)"
        yield f"{elem}[5] x", "y = BitwiseNot (x)"
        for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", 'BitShift <direction = "LEFT">'):
            yield f"{elem}[2,5] x, {elem}[5] z", f"y = {op} (x, z)"


def statistics(opset: int) -> Cases:
    norms = ("ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare", "ReduceProd")
    for op, axes, more in product(norms, (None, [], [-1, 0]), ("", "keepdims = 0")):
        for x in ("float[2,3,2]", "int32[2,3,2]", "float[0,3,2]"):
            yield f"{x} x", with_lists(opset, 18, f"y = {op}", more, axes=axes)
    for elem in ("float", "double", "int32", "int64", "uint8"):
        x = f"{elem}[3,4] x"
        for op, more in product(("ArgMax", "ArgMin"), ("keepdims = 0", "select_last_index = 1")):
            yield x, f"y = {op} <axis = 1, {more}> (x)"
        for more in ("axis = 0", "largest = 0", "sorted = 0"):
            counted = f"<k = 2, {more}> (x)" if opset < 10 else f"<{more}> (x, k)"
            yield x, constant("k", [2]) + f"y, y1 = TopK {counted}"
        for more in ("exclusive = 1", "reverse = 1", "exclusive = 1, reverse = 1"):
            yield x, constant("axis", -1) + f"y = CumSum <{more}> (x, axis)"
    for elem in FLOATS:
        x, vector = f"{elem}[2,4,3,2] x", f"{elem}[4] s"
        yield f"{x}, {vector}", "y = InstanceNormalization <epsilon = 0.1> (x, s, s)"
        yield f"{x}, {vector}", "y = GroupNormalization <num_groups = 2> (x, s, s)"
        yield f"{x}, {elem}[3,2] s", "y = RMSNormalization <axis = 2> (x, s)"
        for op in ("LpNormalization <p = 1>", "LpNormalization <axis = 1>", "LRN <size = 3>"):
            yield x, f"y = {op} (x)"
        for more in ("p = 3", "pads = [1, 0, 1, 1]", "strides = [2, 2], ceil_mode = 1"):
            yield x, f"y = LpPool <kernel_shape = [2, 2], {more}> (x)"
        yield x, "y = GlobalLpPool (x)"
    for reduction, ignored, weights in product(("none", "sum", "mean"), (1, 9), ("", ", w")):
        more = f'<reduction = "{reduction}", ignore_index = {ignored}> (x, t{weights})'
        for op in ("y = NegativeLogLikelihoodLoss", "y, y1 = SoftmaxCrossEntropyLoss"):
            yield "float[2,3,4] x, int64[2,4] t, float[3] w", f"{op} {more}"


def indexing(opset: int) -> Cases:
    for elem in ("float", "int32", "uint8", "bool"):
        x = f"{elem}[3,4,3] x"
        for axis, index in product((0, -2), ("int32", "int64")):
            yield f"{x}, {index}[2,4,2] i", f"y = GatherElements <axis = {axis}> (x, i)"
        for batch, length in product(("", "<batch_dims = 1>"), (1, 2)):
            yield f"{x}, int64[3,2,{length}] i", f"y = GatherND {batch} (x, i)"
        for word in ("", "add", "mul", "max"):
            more = f'<reduction = "{word}">' * bool(word)
            for op in ("Scatter", "ScatterElements"):
                yield f"{x}, int64[2,1,3] i, {elem}[2,1,3] z", f"y = {op} {more} (x, i, z)"
            yield f"{x}, int64[2,2] i, {elem}[2,3] z", f"y = ScatterND {more} (x, i, z)"
        for upper in (0, 1):
            yield x, f"y = Trilu <upper = {upper}> (x)"
            yield f"{x}, int64 k", f"y = Trilu <upper = {upper}> (x, k)"
        for repeats in ([1, 1, 1], [2, 1, 3], [1, 0, 2]):
            yield x, constant("r", repeats) + "y = Tile (x, r)"
        yield f"{x}, int64[4] n", "y = ReverseSequence (x, n)"
        yield x, constant("s", [2, 7]) + "y = CenterCropPad <axes = [1, 0]> (x, s)"
    for op in ("DepthToSpace <", 'DepthToSpace <mode = "CRD", ', "SpaceToDepth <"):
        yield "float[2,8,2,4] x", f"y = {op}blocksize = 2> (x)"
    for axis, elem in product((0, -1), ("int64", "float")):
        hot = f"y = OneHot <axis = {axis}> (i, depth, v)"
        yield f"{elem}[2,3] i, float[2] v", constant("depth", 4) + hot
    pairs = ("bij,bjk->bik", "...ij,...jk", "bij, bjk", "...j,...jk->k...", "aij,ajk->", "iij,ijk")
    for equation, elem in product((*pairs, "abc,def->fa", "Aij,bjK"), ("float", "int32")):
        node = f'y = Einsum <equation = "{equation}"> (x, z)'
        yield f"{elem}[2,2,3] x, {elem}[2,3,4] z", node
    yield "float[1,3] x, float[4,3] z", 'y = Einsum <equation = "bi,bi,bj->bj"> (x, z, z)'


def resizes(opset: int) -> Cases:
    x = "float[1,2,5,6] x"
    scales = ([2.0, 2.0], [0.6, 0.5], [1.5, 0.7], [1.1, 1.0], [1.0, 3.3], [0.2, 1.0])
    if opset < 11:
        for mode, pair in product(('mode = "nearest"', 'mode = "linear"'), scales):
            op, listed = "Resize" if opset == 10 else "Upsample", [1.0, 1.0, *pair]
            scaled = f"<{mode}, scales = {listed}> (x)" if opset < 9 else f"<{mode}> (x, s)"
            yield x, constant("s", listed, "float") + f"y = {op} {scaled}"
        return
    roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    modes = [f'nearest_mode = "{rounding}"' for rounding in roundings]
    modes += ['mode = "linear"', 'mode = "cubic"', 'mode = "cubic", exclude_outside = 1']
    modes += ['mode = "linear", antialias = 1', 'mode = "cubic", antialias = 1']
    coordinates = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    coordinates += ["asymmetric", "tf_crop_and_resize"] + ["tf_half_pixel_for_nn"] * (opset < 13)
    roi = constant("roi", [0.0, 0.0, 0.2, -0.1, 1.0, 1.0, 0.9, 1.2], "float")
    for mode, name in product(modes, coordinates):
        node = f'y = Resize <{mode}, coordinate_transformation_mode = "{name}">'
        for pair in scales:
            yield x, roi + constant("s", [1.0, 1.0, *pair], "float") + f"{node} (x, roi, s)"
        for sizes in ([10, 3], [1, 7], [7, 3], [4, 9]):
            lists = roi + constant("s", [], "float") + constant("n", [1, 2, *sizes])
            yield x, f"{lists} {node} (x, roi, s, n)"


def sampling(opset: int) -> Cases:
    paddings = ["pads = [0, 0]", "pads = [1, 2]", "output_padding = [1]"]
    paddings += [f'auto_pad = "{mode}"' for mode in ("VALID", "SAME_UPPER", "SAME_LOWER")]
    paddings += [f"output_shape = [{size}]" for size in (4, 7, 9)]
    for window, stride, dilation, padding in product((1, 2, 3), (1, 2, 3), (1, 2), paddings):
        more = f"strides = [{stride}], dilations = [{dilation}], {padding}, group = 2"
        inputs = f"float[2,4,4] x, float[4,3,{window}] w, float[6] b"
        yield inputs, f"y = ConvTranspose <{more}> (x, w, b)"
    modes = ("linear", "nearest", "cubic") if opset >= 20 else ("bilinear", "nearest", "bicubic")
    for mode, padding, corners in product(modes, ("zeros", "border", "reflection"), (0, 1)):
        more = f'mode = "{mode}", padding_mode = "{padding}", align_corners = {corners}'
        yield centered("2,3,4,2", f"y = GridSample <{more}> (image, x)", "float[2,2,3,4] image")
    for more in ("onesided = 0", "onesided = 1"):
        yield "float[2,6,1] x", f"y = DFT <{more}> (x)"
        stft = f"y = STFT <{more}> (x, step, w)"
        yield "float[2,11,1] x, float[4] w", constant("step", 3) + stft


def quantization(opset: int) -> Cases:
    for elem, size in product(("int8", "uint8", "int16"), ("", "[1]", "[4]")):
        parameters = f"float{size} s, {elem}{size} z"
        for zero in ("", ", z"):
            yield centered("2,4,3", f"y = QuantizeLinear (x, s{zero})", parameters)
            yield f"{elem}[2,4,3] x, {parameters}", f"y = DequantizeLinear (x, s{zero})"
    blocks = "<axis = 1, block_size = 2> (x, s, z)"
    yield centered("2,5", f"y = QuantizeLinear {blocks}", "float[2,3] s, int8[2,3] z")
    yield "int8[2,5] x, float[2,3] s, int8[2,3] z", f"y = DequantizeLinear {blocks}"
    yield centered("3,5", "y, y1, y2 = DynamicQuantizeLinear (x)")
    yield "float[3] x", "zeros = Sub (x, x) y, y1, y2 = DynamicQuantizeLinear (zeros)"
    for left, right, size in product(("uint8", "int8"), ("uint8", "int8"), ("", "[4]")):
        zeros = f"{left} xz, {right}{size} wz, float s, float{size} ws"
        factors, images = f"{left}[2,3,5] x, {right}[5,4] w", f"{left}[1,4,5] x, {right}[4,2,3] w"
        for more in ("", ", xz", ", xz, wz"):
            yield f"{factors}, {zeros}", f"y = MatMulInteger (x, w{more})"
            yield f"{images}, {zeros}", f"y = ConvInteger <group = 2, pads = [1, 2]> (x, w{more})"
        scaled = "x, s, xz, w, ws, wz, s, xz"
        yield f"{factors}, {zeros}", f"y = QLinearMatMul ({scaled})"
        yield f"{images}, {zeros}, int32[4] b", f"y = QLinearConv <group = 2> ({scaled}, b)"


def recurrences(opset: int) -> Cases:
    layers = {
        "RNN": (1, ["Relu"], ""),
        "GRU": (3, ["HardSigmoid", "Softsign"], "linear_before_reset = 1"),
        "LSTM": (4, ["Sigmoid", "LeakyRelu", "Softsign"], "input_forget = 1"),
    }
    for (op, (gates, names, flag)), way in product(layers.items(), ("reverse", "bidirectional")):
        ways, width, is_lstm = 1 + (way == "bidirectional"), 2 * gates, op == "LSTM"
        others = f"float[{ways},{width},3] w, float[{ways},{width},2] r, int32[3] n, "
        others += f"float[{ways},{2 * width}] b, float[{ways},3,2] h, float[{ways},6] p"
        functions = "activations = " + str(names * ways).replace("'", '"')
        tuned = f"{functions}, activation_alpha = [0.3, 0.4], activation_beta = [0.6, 0.1]"
        inputs = ("", ", b, n", ', "", "", h', ", b, n, h" + ", h, p" * is_lstm)
        outputs = ("y", '"", y1', "y, y1" + ", y2" * is_lstm)
        for more, given, made in product(("", flag, "clip = 0.7", tuned), inputs, outputs):
            listed = ", ".join(filter(None, ["hidden_size = 2", f'direction = "{way}"', more]))
            yield centered("4,3,3", f"{made} = {op} <{listed}> (x, w, r{given})", others)


def attention(opset: int) -> Cases:
    masks = ("", "float[3,5] m", "bool[2,1,3,5] m", "bool[3,5] m")
    flavours = ("is_causal = 1", "softcap = 1.5", "scale = 0.3", "qk_matmul_output_mode = 3")
    for mask, more, heads, made in product(masks, flavours, (1, 2), ("y", "y, y1, y2, y3")):
        keys = f"float[2,{heads},3,2] k, float[2,{heads},2,2] past"
        node = f"{made} = Attention <{more}> (x, k, k, {mask[-1:]}, past, past)"
        yield centered("2,4,3,2", node, ", ".join(filter(None, [keys, mask])))
    for causal in (0, 1):
        node = f'y = Attention <is_causal = {causal}> (x, k, k, "", "", "", n)'
        yield centered("2,4,2,2", node, "float[2,2,3,2] k, int64[2] n")
    for more, shape in product(("", ", interleaved = 1"), ("2,2,3,6", "2,3,12")):
        node = f"y = RotaryEmbedding <num_heads = 2, rotary_embedding_dim = 4{more}> (x, c, s, i)"
        yield f"float[{shape}] x, float[3,2] c, float[3,2] s, int64[2,3] i", node


FAMILIES = (
    activations,
    statistics,
    indexing,
    resizes,
    sampling,
    quantization,
    recurrences,
    attention,
)
