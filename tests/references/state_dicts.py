"""Published networks in float64 NumPy, on one image, with PyTorch's names and layouts.

A layer draws its tensors when it is first used. So one call gives both a state dict, as the
authors' code would save it, and the output that it must give once it is imported.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, expit, softmax


class Layers:
    """PyTorch's layers on channels-last arrays. ``layers / "name"`` is a submodule."""

    def __init__(self, rng, state=None, prefix=""):
        self.rng = rng
        self.state = {} if state is None else state
        self.prefix = prefix

    def __truediv__(self, name):
        return Layers(self.rng, self.state, f"{self.prefix}{name}.")

    def tensor(self, name, *shape, mean=0.0, deviation=0.3):
        if self.prefix + name not in self.state:
            self.state[self.prefix + name] = np.float32(self.rng.normal(mean, deviation, shape))
        return np.float64(self.state[self.prefix + name])

    def _weight(self, name, *shape):
        return self.tensor(f"{name}.weight", *shape, deviation=np.prod(shape[1:]) ** -0.5)

    def _add_bias(self, name, y, bias):
        return y + self.tensor(f"{name}.bias", y.shape[-1]) if bias else y

    def linear(self, name, x, outputs, bias=False):
        return self._add_bias(name, x @ self._weight(name, outputs, x.shape[-1]).T, bias)

    def conv(self, name, x, outputs, size=1, bias=False):
        """Conv2d or Conv3d, by the rank of ``x``."""
        sizes = (size,) * (x.ndim - 1)
        weight = self._weight(name, outputs, x.shape[-1], *sizes)
        y = np.tensordot(_windows(x, size), np.moveaxis(weight, 0, -1), x.ndim)
        return self._add_bias(name, y, bias)

    def depthwise(self, name, x, size=3, bias=False):
        weight = self._weight(name, x.shape[-1], 1, size, size)
        return self._add_bias(name, (_windows(x, size) * weight[:, 0]).sum((3, 4)), bias)

    def halve(self, name, x):
        weight = self._weight(name, 2 * x.shape[-1], x.shape[-1], 4, 4)
        return np.einsum("hwcij,ocij->hwo", _windows(x, 4)[::2, ::2], weight)

    def double(self, name, x):
        height, width, channels = x.shape
        weight = self._weight(name, channels, channels // 2, 2, 2)
        y = np.einsum("hwc,coij->hiwjo", x, weight).reshape(2 * height, 2 * width, -1)
        return self._add_bias(name, y, True)

    def prelu(self, name, x):
        return np.where(x > 0, x, x * self.tensor(f"{name}.weight", 1))

    def norm(self, name, x):
        y = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return self._add_bias(name, y * self.tensor(f"{name}.weight", x.shape[-1], mean=1), True)


def _windows(x, size):
    axes = tuple(range(x.ndim - 1))
    padded = np.pad(x, [((size - 1) // 2,) * 2] * len(axes) + [(0, 0)])
    return sliding_window_view(padded, (size,) * len(axes), axes)


def _relu(x):
    return np.maximum(x, 0)


def _gelu(x):
    return x * (1 + erf(x / np.sqrt(2))) / 2


def _mirrored(image):
    return np.pad(image, [(0, -len(image) % 8), (0, -image.shape[1] % 8), (0, 0)], "reflect")


def _mix_channels(rows, columns, values, scales):
    """For each head, softmax(scale * cosines of ``rows`` with ``columns``) times the values."""
    heads = []
    parts = (np.split(np.vstack(maps).T, len(scales)) for maps in (rows, columns, values))
    for scale, left, right, value in zip(scales, *parts, strict=True):
        lengths = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
        heads.append(softmax(scale * (left @ right.T) / lengths, 1) @ value)
    return np.vstack(heads).T.reshape(values.shape)


def edsr(net, image, bands, channels, blocks):
    x = head = net.conv("head.0", image, channels, 3, True)
    for index in range(blocks):
        inner = _relu(net.conv(f"body.{index}.body.0", x, channels, 3, True))
        x = x + net.conv(f"body.{index}.body.2", inner, channels, 3, True)
    return net.conv(
        "tail.0", head + net.conv(f"body.{blocks}", x, channels, 3, True), bands, 3, True
    )


def hscnn_plus(net, image, bands, channels, blocks):
    def paths(net, x, narrow):
        up, down = (_relu(net.conv(name, x, channels, 3)) for name in ("conv_up1", "conv_down1"))
        up2 = _relu(net.conv("conv_up2", up, narrow))
        return np.dstack([up, up2, down, _relu(net.conv("conv_down2", down, narrow))])

    x = paths(net / "ddfn", image, channels)
    for index in range(blocks):
        block = net / "ddfn.dfus_blocks" / index
        joined = paths(block, _relu(block.conv("conv1", x, 4 * channels)), channels // 2)
        x = np.dstack([x, _relu(block.conv("conv_fution", joined, channels))])
    return net.conv("conv_out", x, bands)


def hdran(net, image, bands, channels, blocks, reduction, volume_channels, volume_blocks):
    def stage(net, x, width, outputs, count, reduction, prelu, gate):
        bias = x.ndim == 3
        x = first = net.conv("input_conv", x, width, 3, bias)
        for index in range(count):
            block = net / "conv_seq" / index
            y = block.prelu(f"{prelu}1", block.conv("conv1", x, width, 3, bias))
            y = block.conv("conv2", y, width, 3, bias)
            squeezed = block.linear(gate[0], y.reshape(-1, width).mean(0), width // reduction)
            y = y * expit(block.linear(gate[2], block.prelu(gate[1], squeezed), width))
            x = block.prelu(f"{prelu}2", x + y)
        x = net.prelu(prelu, first + net.conv("conv", x, width, 3, bias))
        return net.conv("output_conv", x, outputs, 3, bias)

    gate = ("se.fc.0", "se.fc.1", "se.fc.2")
    cube = stage(net, image, channels, bands, blocks, reduction, "relu", gate)
    volume = np.moveaxis(cube, 2, 0)[..., None]
    gate = ("se.fc1", "se.relu", "se.fc2")
    volume = stage(
        net / "second_network", volume, volume_channels, 1, volume_blocks, 2, "prelu", gate
    )
    return np.moveaxis(volume[..., 0], 0, 2)


def mstpp(net, image, bands, stages, levels, expansion):
    x = first = net.conv("conv_in", _mirrored(image), bands, 3)
    for index in range(stages):
        stage = net / "body" / index
        embedded = stage.conv("embedding", x, bands, 3)
        x = x + _mst_unet(stage, embedded, None, (1,) * (levels + 1), expansion)
    return (first + net.conv("conv_out", x, bands, 3))[: len(image), : image.shape[1]]


def mst(net, image, bands, blocks, expansion):
    mask, x = (net.conv(f"embedding_{n}", _mirrored(image), bands, 3) for n in (1, 2))
    mask, x = np.maximum(mask, 0.1 * mask), np.maximum(x, 0.1 * x)
    return (x + _mst_unet(net, x, mask, blocks, expansion))[: len(image), : image.shape[1]]


def _mst_unet(net, x, mask, blocks, expansion):
    def row(net, x, mask, depth):
        for index in range(blocks[depth]):
            x = _mst_block(net / "blocks" / index, x, mask, 2**depth, expansion)
        return x

    def descend(x, mask, depth):
        if depth == len(blocks) - 1:
            return row(net / "bottleneck", x, mask, depth)
        down, up = (
            net / "encoder_layers" / depth,
            net / "decoder_layers" / (len(blocks) - 2 - depth),
        )
        x = row(down / 0, x, mask, depth)
        lower = descend(down.halve(1, x), None if mask is None else down.halve(2, mask), depth + 1)
        return row(up / 2, up.conv(1, np.dstack([up.double(0, lower), x]), x.shape[2]), mask, depth)

    return net.conv("mapping", descend(x, mask, 0), x.shape[2], 3)


def _mst_block(net, x, mask, heads, expansion):
    width, attention, forward = x.shape[2], net / 0, net / "1.fn.net"
    q, k, v = (attention.linear(f"to_{name}", x, width) for name in "qkv")
    position = attention.depthwise("pos_emb.2", _gelu(attention.depthwise("pos_emb.0", v)))
    if mask is not None:
        mask = attention.conv("mm.conv1", mask, width, bias=True)
        inner = attention.conv("mm.conv2", mask, width, bias=True)
        v = v * (mask + mask * expit(attention.depthwise("mm.depth_conv", inner, 5, True)))
    mixed = _mix_channels(k, q, v, attention.tensor("rescale", heads, 1, 1, mean=2))
    x = x + attention.linear("proj", mixed, width, True) + position
    y = _gelu(forward.conv(0, net.norm("1.norm", x), expansion * width))
    return x + forward.conv(4, _gelu(forward.depthwise(2, y)), width)


def restormer(net, image, bands, channels, blocks, heads, refinement_blocks, expansion):
    def row(name, x, count, heads):
        for index in range(count):
            x = _restormer_block(net / name / index, x, heads, expansion)
        return x

    def descend(x, level):
        sizes, width = (blocks[level - 1], heads[level - 1]), x.shape[2]
        if level == 4:
            return row("latent", x, *sizes)
        x = row(f"encoder_level{level}", x, *sizes)
        narrow = net.conv(f"down{level}_{level + 1}.body.0", x, width // 2, 3)
        corners = list(np.ndindex(2, 2))
        lower = np.dstack([narrow[i::2, j::2, c] for c in range(width // 2) for i, j in corners])
        wide = net.conv(f"up{level + 1}_{level}.body.0", descend(lower, level + 1), 4 * width, 3)
        raised = np.zeros_like(x)
        for i, j in corners:
            raised[i::2, j::2] = wide[..., 2 * i + j :: 4]
        x = np.dstack([raised, x])
        if level > 1:
            x = net.conv(f"reduce_chan_level{level}", x, width)
        return row(f"decoder_level{level}", x, *sizes)

    first = net.conv("patch_embed.proj", _mirrored(image), channels, 3)
    x = row("refinement", descend(first, 1), refinement_blocks, heads[0])
    x = x + net.conv("skip_conv", first, 2 * channels)
    return net.conv("output", x, bands, 3)[: len(image), : image.shape[1]]


def _restormer_block(net, x, heads, expansion):
    width = x.shape[2]
    maps = net.conv("attn.qkv", net.norm("norm1.body", x), 3 * width)
    q, k, v = np.dsplit(net.depthwise("attn.qkv_dwconv", maps), 3)
    mixed = _mix_channels(q, k, v, net.tensor("attn.temperature", heads, 1, 1, mean=2))
    x = x + net.conv("attn.project_out", mixed, width)
    maps = net.conv("ffn.project_in", net.norm("norm2.body", x), 2 * int(width * expansion))
    gate, value = np.dsplit(net.depthwise("ffn.dwconv", maps), 2)
    return x + net.conv("ffn.project_out", _gelu(gate) * value, width)


def awan_state(rng, channels, blocks, bands=16):
    """AWAN's tensors alone, in the order in which PyTorch saves them."""
    square, narrow = (channels, channels, 3, 3), channels // 16
    block = {
        "conv1.conv2d": square,
        "relu1": (1,),
        "conv2.conv2d": square,
        "relu2": (1,),
        "up_conv.conv2d": (channels, channels, 5, 5),
        "up_relu": (1,),
        "se.conv": (1, channels, 1, 1),
        "se.fc.0": (narrow, channels),
        "se.fc.1": (1,),
        "se.fc.2": (channels, narrow),
        "down_conv.conv2d": square,
        "down_relu": (1,),
    }
    shapes = {
        "input_conv2D.conv2d": (channels, 3, 3, 3),
        "input_prelu2D": (1,),
        "head_conv2D.conv2d": square,
        **{f"backbone.{n}.{name}": shape for n in range(blocks) for name, shape in block.items()},
        "tail_conv2D.conv2d": square,
        "output_prelu2D": (1,),
        "output_conv2D.conv2d": (bands, channels, 3, 3),
        "tail_nonlocal.non_local.g": (bands // 8, bands, 1, 1),
        "tail_nonlocal.non_local.W": (bands, bands // 8, 1, 1),
        "tail_nonlocal.non_local.theta": (bands // 8, bands, 1, 1),
    }
    return {f"{name}.weight": rng.random(shape, np.float32) for name, shape in shapes.items()}
