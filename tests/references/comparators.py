"""The comparators in float64 NumPy, on one image, from a nested dictionary of weights."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate
from scipy.special import erf, expit, softmax

from tests.references import drnda
from tests.references.drnda import link, prelu


def conv(p, x, mode="constant"):
    return drnda.conv({"bias": 0} | p, x, mode=mode)


def relu(x):
    return np.maximum(x, 0)


def gate(p, pooled):
    hidden = prelu(p["activation"], pooled @ p["squeeze"]["kernel"][0, 0])
    return expit(hidden @ p["excite"]["kernel"][0, 0])


def links(chain):
    return [link(chain, index) for index in range(len(chain["links"]["first"]["kernel"]))]


def hscnn_r(p, rgb):
    x = first = conv(p["first"], rgb)
    for block in links(p["blocks"]):
        x = relu(conv(block["second"], relu(conv(block["first"], x))) + x)
    return conv(p["output"], relu(conv(p["middle"], x) + first))


def hscnn_d(p, rgb):
    def fork(p, x):
        a, b = (relu(conv(p["wide"][i], x)) for i in (0, 1))
        return np.dstack([a, b, relu(conv(p["narrow"][0], a)), relu(conv(p["narrow"][1], b))])

    maps = []
    for tower in p["towers"].values():
        x = fork(tower["stem"], rgb)
        for block in tower["blocks"].values():
            forked = fork(block["fork"], relu(conv(block["first"], x)))
            x = np.dstack([x, relu(conv(block["last"], forked))])
        maps.append(x)
    return conv(p["output"], np.dstack(maps))


def pdfn(p, rgb):
    def mixture(p, x):
        w = x
        for index in range(4):
            w = relu(conv(p["mixer"][index], w))
        w = expit(conv(p["mixer"][4], w))
        branches = [conv(p["seconds"][i], relu(conv(p["firsts"][i], x))) for i in range(3)]
        return np.einsum("hwi,ihwc->hwc", w / w.sum(2, keepdims=True), branches)

    places = np.linspace(0, 1, p["first"]["kernel"].shape[2])
    guess = np.apply_along_axis(lambda c: np.interp(places, [0, 0.5, 1], c[::-1]), 2, rgb)
    one = mixture(p["stages"][0], relu(conv(p["leads"][0], conv(p["first"], guess))))
    two = mixture(p["stages"][1], relu(conv(p["leads"][1], one)))
    return guess + mixture(p["last"], mixture(p["fuse"], np.dstack([one, two])))


def awan(p, rgb):
    def mirrored(p, x):
        return conv(p, x, "reflect")

    x = r = head = mirrored(p["head"][1], prelu(p["activations"][0], mirrored(p["head"][0], rgb)))
    for block in p["blocks"].values():
        c, a, awca = block["convs"], block["activations"], block["attention"]
        u = prelu(a[1], x + mirrored(c[1], prelu(a[0], mirrored(c[0], x))))
        r = prelu(a[2], mirrored(c[2], u) + r)
        pooled = (softmax(conv(awca["score"], r)) * r).sum((0, 1))
        x = prelu(a[3], x + mirrored(c[3], r * gate(awca["gate"], pooled)))
    y = mirrored(p["output"], prelu(p["activations"][1], mirrored(p["tail"], x) + head))
    row, column = len(y) // 2, y.shape[1] // 2
    for part in (y[:row, :column], y[:row, column:], y[row:, :column], y[row:, column:]):
        keys, values = (np.vstack(conv(p["psnl"][name], part)) for name in ("key", "value"))
        attended = softmax(np.cov(keys, bias=True), 1) @ values
        part += conv(p["psnl"]["restore"], attended.reshape(*part.shape[:2], -1))
    return y


def hdran(p, rgb):
    def conv3d(p, x):
        kernel = p["kernel"].reshape(3, 3, 3, x.shape[-1], -1)
        windows = sliding_window_view(np.pad(x, [(1, 1)] * 3 + [(0, 0)]), (3, 3, 3), (0, 1, 2))
        return np.einsum("hwbcijk,ijkco->hwbo", windows, kernel)

    def stage(p, x, conv):
        x = first = conv(p["first"], x)
        for block in links(p["blocks"]):
            y = conv(block["second"], prelu(block["inner"], conv(block["first"], x)))
            pooled = y.reshape(-1, y.shape[-1]).mean(0)
            x = prelu(block["outer"], x + y * gate(block["gate"], pooled))
        return conv(p["output"], prelu(p["activation"], conv(p["middle"], x) + first))

    return stage(p["solid"], stage(p["flat"], rgb, conv)[..., None], conv3d)[..., 0]


def mstpp(p, rgb):
    height, width, _ = rgb.shape
    padded = np.pad(rgb, [(0, -height % 8), (0, -width % 8), (0, 0)], "reflect")
    x = first = conv(p["first"], padded)
    for stage in p["stages"].values():
        x = x + _mst_stage(stage, x)
    return (conv(p["output"], x) + first)[:height, :width]


def _mst_stage(p, x):
    x, skips = conv(p["first"], x), []
    for level in (0, 1):
        skips.append(_mst_block(p["down"][level], x))
        kernel = p["halve"][level]["conv"]["kernel"].reshape(4, 4, x.shape[2], -1)
        windows = sliding_window_view(np.pad(skips[-1], [(1, 1), (1, 1), (0, 0)]), (4, 4), (0, 1))
        x = np.einsum("hwcij,ijco->hwo", windows[::2, ::2], kernel)
    x = _mst_block(p["bottom"], x)
    for level, skip in enumerate(skips[::-1]):
        double, up = p["double"][level], np.zeros_like(skip)
        kernel = double["conv"]["kernel"].reshape(x.shape[2], 2, 2, -1)
        for i, j in np.ndindex(2, 2):
            up[i::2, j::2] = x @ kernel[:, i, j] + double["bias"]
        x = _mst_block(p["up"][level], conv(double["join"], np.dstack([up, skip])))
    return conv(p["last"], x)


def _mst_block(p, x):
    def gelu(x):
        return x * (1 + erf(x / np.sqrt(2))) / 2

    def depthwise(p, x):
        pairs = zip(np.moveaxis(x, 2, 0), p["kernel"].T, strict=True)
        return np.dstack([correlate(one, k.reshape(3, 3), mode="constant") for one, k in pairs])

    a, heads = p["attention"], []
    maps = [conv(a[name], x) for name in ("query", "key", "value")]
    parts = (np.split(np.vstack(one).T, len(a["scales"])) for one in maps)
    for scale, q, k, v in zip(a["scales"], *parts, strict=True):
        q, k = (one / np.linalg.norm(one, axis=1, keepdims=True) for one in (q, k))
        heads.append(softmax(scale * k @ q.T, 1) @ v)
    position = depthwise(a["position"][1], gelu(depthwise(a["position"][0], maps[2])))
    x = x + conv(a["output"], np.vstack(heads).T.reshape(x.shape)) + position
    y = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5)
    y = gelu(conv(p["widen"], y * p["gain"] + p["shift"]))
    return x + conv(p["narrow"], gelu(depthwise(p["spread"], y)))
