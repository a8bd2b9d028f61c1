"""HRNet, HDNet, HINet, MIRNet and MPRNet in float64 NumPy, on one image."""

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.special import expit, softmax

from tests.references.comparators import conv, links, relu
from tests.references.drnda import prelu
from tests.references.resampling import (
    bilinear,
    blur_pool,
    mirror,
    shuffle,
    strided,
    transposed,
    unshuffle,
)


def leaky(x):
    return np.maximum(x, 0.2 * x)


def mean(x):
    return x.mean((0, 1), keepdims=True)


def channel_attention(p, x):
    return x * expit(conv(p["excite"], relu(conv(p["squeeze"], mean(x)))))


def supervised_attention(p, x, guess):
    return x + conv(p["value"], x) * expit(conv(p["gate"], conv(p["correction"], x) + guess))


def fusion(p, encoded, decoded):
    return conv(p["encoded"], encoded) + conv(p["decoded"], decoded)


def hrnet(p, rgb, attention=False):
    def layer(p, x):
        return leaky(conv(p, x))

    def from_level(index):
        level = p["levels"][index]
        x = layer(level["first"], unshuffle(padded, 2**index))
        if index + 1 in p["levels"]:
            x = layer(level["join"], np.dstack([x, shuffle(from_level(index + 1), 2)]))
        for block in level["dense_blocks"].values():
            maps = [x]
            for step in range(4):
                maps.append(layer(block["growing"][step], np.dstack(maps)))
            x = x + layer(block["last"], np.dstack(maps)) / 10
        block = level["global_block"]
        y = layer(block["first"], x)
        if attention:
            hidden = relu(conv(block["hidden"], relu(conv(block["squeeze"], mean(y)))))
            y = y * expit(conv(block["excite"], hidden))
        x = x + layer(block["second"], y) / 10
        return layer(p["guides"][index - 1] if index else p["output"], x)

    padded = mirror(rgb, 2 ** (len(p["levels"]) - 1))
    return from_level(0)[: len(rgb), : rgb.shape[1]]


def hdnet(p, rgb):
    def blocks(chain, x):
        for block in links(chain):
            x = x + conv(block["second"], relu(conv(block["first"], x)))
        return x

    def norm(p, x):
        return (x - p["mean"]) / np.sqrt(p["var"] + 1e-5) * p["scale"] + p["bias"]

    def group(p, x):
        y = maximum_filter(relu(norm(p["norm"], x * p["gain"] + p["shift"])), (3, 3, 1))
        return x * (1 + softmax(relu(norm(p["score_norm"], conv(p["score"], y)))))

    first = conv(p["first"], rgb)
    x, a = blocks(p["before"], first), p["attention"]
    context = (conv(a["value"], x) * softmax(conv(a["score"], x))).sum((0, 1), keepdims=True)
    likeness = conv(a["key"], x) @ mean(conv(a["query"], x)).reshape(-1, 1)
    x = x * expit(conv(a["restore"], context)) + x * expit(softmax(likeness))
    x = np.dstack([group(p["groups"][i], part) for i, part in enumerate(np.dsplit(x, 4))])
    return conv(p["output"], first + conv(p["middle"], blocks(p["after"], x)))


def hinet(p, rgb):
    def block(p, x):
        y = conv(p["first"], x)
        if "norm" in p:
            half = np.array_split(y, 2, axis=2)[0]
            standard = (half - mean(half)) / np.sqrt(half.var((0, 1)) + 1e-5)
            half[:] = standard * p["norm"]["gain"] + p["norm"]["shift"]
        return leaky(conv(p["second"], leaky(y))) + conv(p["shortcut"], x)

    def u_net(p, x, level=0):
        x = block(p["encoder"][level], x)
        if level not in p["halve"]:
            return x
        if "fusions" in p:
            x = x + fusion(p["fusions"][level], *features[level])
        up = p["decoder"][level]
        below = transposed(up["double"], u_net(p, strided(p["halve"][level], x), level + 1))
        features[level] = x, block(up["block"], np.dstack([below, conv(up["skip"], x)]))
        return features[level][1]

    features = {}
    guess = conv(p["first"], mirror(rgb, 16))
    x = u_net(p["stages"][0], conv(p["stems"][0], guess))
    x = np.dstack([conv(p["stems"][1], guess), supervised_attention(p["attention"], x, guess)])
    x = u_net(p["stages"][1], conv(p["join"], x))
    return (guess + conv(p["output"], x))[: len(rgb), : rgb.shape[1]]


def mirnet(p, rgb, columns=1):
    shared = p["activation"]

    def unit(p, x):
        y = conv(p["second"], prelu(shared, conv(p["first"], x)))
        spatial = y * expit(conv(p["spatial"], np.dstack([y.max(2), y.mean(2)])))
        return x + conv(p["join"], np.dstack([spatial, channel_attention(p["channel"], y)]))

    def resize(p, source, target, x):
        for index in range(abs(target - source)):
            step = p["steps"][index]
            y = prelu(step["activations"][0], conv(step["first"], x))
            if target > source:
                y = blur_pool(prelu(step["activations"][1], conv(step["second"], y)))
                x = blur_pool(x)
            else:
                y = prelu(step["activations"][1], transposed(step["second"], y))
                x = bilinear(x, 2)
            x = conv(step["last"], y) + conv(step["shortcut"], x)
        return x

    def select(p, streams):
        summary = prelu(p["activation"], conv(p["squeeze"], mean(sum(streams))))
        weights = softmax([conv(p["scores"][i], summary) for i in range(len(streams))], 0)
        return (weights * streams).sum(0)

    def block(p, x):
        def exchange(source, target):
            return resize(p["exchanges"][source].get(target), source, target, streams[source])

        levels = range(len(p["units"]))
        streams = []
        for i in levels:
            streams.append(unit(p["units"][i], exchange(i - 1, i) if i else x))
        for _ in range(1, columns):
            mixed = [select(p["fusions"][i], [exchange(j, i) for j in levels]) for i in levels]
            streams = [unit(p["units"][i], mixed[i]) for i in levels]
        ends = [resize(p["exits"].get(i), i, 0, streams[i]) for i in levels]
        return x + conv(p["last"], select(p["fusions"][0], ends))

    x = first = conv(p["first"], mirror(rgb, 8))
    for group in p["groups"].values():
        y = x
        for one in group["blocks"].values():
            y = block(one, y)
        x = x + conv(group["last"], y)
    return (first + conv(p["output"], x))[: len(rgb), : rgb.shape[1]]


def mprnet(p, rgb):
    shared = p["activation"]

    def block(p, x):
        y = conv(p["second"], prelu(shared, conv(p["first"], x)))
        return x + channel_attention(p["attention"], y)

    def blocks(p, x):
        for one in p["blocks"].values():
            x = block(one, x)
        return x

    def stem(stage, guess):
        return block(p["stems"][stage]["block"], conv(p["stems"][stage]["conv"], guess))

    def hand_over(stage, x, guess):
        attended = supervised_attention(p["attentions"][stage], x, guess)
        return conv(p["joins"][stage], np.dstack([stem(stage + 1, guess), attended]))

    def enlarge(p, x):
        for step in p.get("convs", {}).values():
            x = conv(step, bilinear(x, 2))
        return x

    def encode(p, x, encoded=None, decoded=None):
        for level in range(3):
            x = conv(p["widen"][level - 1], bilinear(x, 0.5)) if level else x
            x = blocks(p["levels"][level], x)
            if encoded:
                x = x + fusion(p["fusions"][level], encoded[level], decoded[level])
            yield x

    def decode(p, encoded):
        decoded = {2: blocks(p["levels"][2], encoded[2])}
        for i in (1, 0):
            x = enlarge(p["enlarge"][i], decoded[i + 1]) + block(p["skips"][i], encoded[i])
            decoded[i] = blocks(p["levels"][i], x)
        return decoded

    def two_stages(half):
        left, right = (encode(p["encoders"][0], stem(0, part)) for part in np.hsplit(half, 2))
        encoded = [np.hstack(pair) for pair in zip(left, right, strict=True)]
        decoded = decode(p["decoders"][0], encoded)
        return encode(p["encoders"][1], hand_over(0, decoded[0], half), encoded, decoded)

    guess = conv(p["first"], mirror(rgb, 8))
    top, bottom = map(two_stages, np.vsplit(guess, 2))
    encoded = [np.vstack(pair) for pair in zip(top, bottom, strict=True)]
    decoded = decode(p["decoders"][1], encoded)
    x = hand_over(1, decoded[0], guess)
    for level, group in p["groups"].items():
        x = x + conv(group["last"], blocks(group["body"], x))
        x = x + fusion(
            group["fusion"],
            enlarge(group.get("enlarge_encoded", {}), encoded[level]),
            enlarge(group.get("enlarge_decoded", {}), decoded[level]),
        )
    return (guess + conv(p["output"], x))[: len(rgb), : rgb.shape[1]]
