"""DRN-DA's equations in float64 NumPy, on one image, from a nested dictionary of weights."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, softmax


def conv(p, x, stride=1, mode="constant"):
    size = len(p["kernel"])
    padded = np.pad(x, [(size // 2, size // 2)] * 2 + [(0, 0)], mode)
    windows = sliding_window_view(padded, (size, size), axis=(0, 1))[::stride, ::stride]
    return np.einsum("hwcij,ijco->hwo", windows, p["kernel"], optimize=True) + p["bias"]


def prelu(p, x):
    return np.maximum(x, 0) + p["slope"] * np.minimum(x, 0)


def link(chain, index):
    def take(tree):
        return {k: take(v) for k, v in tree.items()} if isinstance(tree, dict) else tree[index]

    return take(chain["links"])


def mrb(p, s0):
    one, two, three = (p["paths"][i] for i in range(3))
    s1 = conv(one[0], s0)
    s2 = conv(two[1], conv(two[0], s0))
    s3 = conv(three[2], conv(three[1], conv(three[0], s0)))
    return (
        conv(p["fuse"], conv(p["bottleneck"], prelu(p["activation"], np.dstack([s1, s2, s3])))) + s0
    )


def channel_attention(p, u):
    q = u.sum((0, 1)) / (u.shape[0] * u.shape[1])
    hidden = prelu(p["activation"], q @ p["squeeze"]["kernel"][0, 0] + p["squeeze"]["bias"])
    return expit(hidden @ p["excite"]["kernel"][0, 0] + p["excite"]["bias"])


def ddsa(p, g0, t=4):
    maps = conv(p["query"], g0), conv(p["key"], g0, t), conv(p["value"], g0, t)
    g1, g2, g3 = (g.reshape(-1, g.shape[-1]).T for g in maps)
    b = softmax(g1.T @ g2, axis=1)
    g4 = g3 @ b.T
    return conv(p["restore"], g4.T.reshape(maps[0].shape))


def mrab(p, y0):
    y1 = mrb(link(p["mrbs"], 0), y0)
    y2 = mrb(link(p["mrbs"], 1), y1)
    joined = np.dstack([y2 * channel_attention(p["ca"], y1), y2 + ddsa(p["ddsa"], y1)])
    return mrb(p["last"], conv(p["merge"], joined))


def three_mrbs(p, y0):
    return mrb(link(p["mrbs"], 2), mrb(link(p["mrbs"], 1), mrb(link(p["mrbs"], 0), y0)))


def dense_block(p, x0, unit):
    f0 = unit(p["units"][0], x0)
    x1 = conv(p["joins"][0], np.dstack([f0, x0]))
    f1 = unit(p["units"][1], x1)
    x2 = conv(p["joins"][1], np.dstack([f1, f0, x0]))
    f2 = unit(p["units"][2], x2)
    return conv(p["joins"][2], np.dstack([f2, f1, f0, x0])) + x0


def drb(p, x0):
    return dense_block(p, x0, three_mrbs)


def drab(p, x0):
    return dense_block(p, x0, mrab)


def afb(p, maps):
    return conv(p["fuse"], np.dstack([expit(p["logits"][i]) * f for i, f in enumerate(maps)]))


def conv_pair(p, x):
    return conv(p["second"], prelu(p["activation"], conv(p["first"], x)))


def amb(p, h0):
    return sum(p["weights"][i] * conv_pair(p["branches"][i], h0) for i in range(3))


def drnda(p, rgb):
    """The network with M1 = M2 = 2."""
    f0 = conv_pair(p["shallow"], rgb)
    drb1 = drb(link(p["drbs"], 0), f0)
    drb2 = drb(link(p["drbs"], 1), drb1)
    drab1 = drab(link(p["drabs"], 0), drb2)
    drab2 = drab(link(p["drabs"], 1), drab1)
    grl = afb(p["afb"], [drb1, drb2, drab1, drab2]) + conv(p["skip"], f0)
    return conv(p["output"], amb(p["amb"], grl))
