"""Changes of an image's size in float64 NumPy, on one image."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage


def mirror(x, multiple):
    return np.pad(x, [(0, -len(x) % multiple), (0, -x.shape[1] % multiple), (0, 0)], "reflect")


def unshuffle(x, factor):
    indices = np.ndindex(x.shape[2], factor, factor)
    return np.dstack([x[i::factor, j::factor, c] for c, i, j in indices])


def shuffle(x, factor):
    y = np.empty((len(x) * factor, x.shape[1] * factor, x.shape[2] // factor**2))
    for source, (c, i, j) in enumerate(np.ndindex(y.shape[2], factor, factor)):
        y[i::factor, j::factor, c] = x[..., source]
    return y


def bilinear(x, scale):
    return ndimage.zoom(x, (scale, scale, 1), order=1, mode="nearest", grid_mode=True)


def blur_pool(x):
    window = np.outer([1, 2, 1], [1, 2, 1])[..., None] / 16
    return ndimage.correlate(x, window, mode="mirror")[::2, ::2]


def strided(p, x):
    windows = sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (4, 4), (0, 1))[::2, ::2]
    return np.einsum("hwcij,ijco->hwo", windows, p["kernel"])


def transposed(p, x):
    size, _, _, outputs = p["kernel"].shape
    y = np.zeros((2 * len(x) + size - 2, 2 * x.shape[1] + size - 2, outputs))
    for i, j in np.ndindex(x.shape[:2]):
        y[2 * i : 2 * i + size, 2 * j : 2 * j + size] += x[i, j] @ p["kernel"]
    return y[size - 2 :, size - 2 :] + p.get("bias", 0)
