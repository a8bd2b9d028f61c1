"""DRN-DA as one would write it in PyTorch, with its weights taken from a jaxspec network."""

from collections.abc import Callable

import jax
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from benchmarks.peers.torch_layers import Weights, conv, listed, parameter


def _prelu(weights: Weights) -> nn.PReLU:
    return nn.PReLU(init=float(weights["slope"]))


def _pair(weights: Weights) -> nn.Sequential:
    first, second = conv(weights["first"]), conv(weights["second"])
    return nn.Sequential(first, _prelu(weights["activation"]), second)


def _links(chain: Weights) -> list[Weights]:
    leaves, structure = jax.tree.flatten(chain["links"])
    links = zip(*map(np.asarray, leaves), strict=True)
    return [jax.tree.unflatten(structure, link) for link in links]


class _MRB(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        paths = [nn.Sequential(*map(conv, listed(path))) for path in listed(weights["paths"])]
        self.paths = nn.ModuleList(paths)
        self.tail = nn.Sequential(
            _prelu(weights["activation"]), conv(weights["bottleneck"]), conv(weights["fuse"])
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.tail(torch.cat([path(x) for path in self.paths], 1))


class _DDSA(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        maps = [conv(weights["query"]), conv(weights["key"], 4), conv(weights["value"], 4)]
        self.maps, self.restore = nn.ModuleList(maps), conv(weights["restore"])

    def forward(self, x: Tensor) -> Tensor:
        # One contiguous head of pixels x depth, which is what the fused kernels take.
        query, key, value = (layer(x).flatten(2).mT.contiguous()[:, None] for layer in self.maps)
        attended = scaled_dot_product_attention(query, key, value, scale=1.0)
        return self.restore(attended.reshape(len(x), *x.shape[2:], -1).permute(0, 3, 1, 2))


class _MRAB(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.first, self.second = map(_MRB, _links(weights["mrbs"]))
        ca = weights["ca"]
        narrow = conv(ca["squeeze"]), _prelu(ca["activation"]), conv(ca["excite"])
        self.ca = nn.Sequential(nn.AdaptiveAvgPool2d(1), *narrow, nn.Sigmoid())
        self.ddsa = _DDSA(weights["ddsa"])
        self.tail = nn.Sequential(conv(weights["merge"]), _MRB(weights["last"]))

    def forward(self, x: Tensor) -> Tensor:
        y1 = self.first(x)
        y2 = self.second(y1)
        return self.tail(torch.cat([y2 * self.ca(y1), y2 + self.ddsa(y1)], 1))


def _three_mrbs(weights: Weights) -> nn.Sequential:
    return nn.Sequential(*map(_MRB, _links(weights["mrbs"])))


class _DenseBlock(nn.Module):
    def __init__(self, weights: Weights, unit: Callable[[Weights], nn.Module]) -> None:
        super().__init__()
        self.units = nn.ModuleList(map(unit, listed(weights["units"])))
        self.joins = nn.ModuleList(map(conv, listed(weights["joins"])))

    def forward(self, x: Tensor) -> Tensor:
        maps = [x]
        for unit, join in zip(self.units, self.joins, strict=True):
            maps.insert(0, unit(x))
            x = join(torch.cat(maps, 1))
        return x + maps[-1]


class TorchDRNDA(nn.Module):
    """The ``paper`` variant, from batch x 3 x height x width, in channels-last memory."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.shallow = _pair(weights["shallow"])
        self.first = self.shallow[0]
        self.blocks = nn.ModuleList(
            [_DenseBlock(link, _three_mrbs) for link in _links(weights["drbs"])]
            + [_DenseBlock(link, _MRAB) for link in _links(weights["drabs"])]
        )
        self.logits, self.fuse = parameter(weights["afb"]["logits"]), conv(weights["afb"]["fuse"])
        self.skip, self.output = conv(weights["skip"]), conv(weights["output"])
        self.branches = nn.ModuleList(map(_pair, listed(weights["amb"]["branches"])))
        self.shares = parameter(weights["amb"]["weights"])
        self.to(memory_format=torch.channels_last)

    def forward(self, rgb: Tensor) -> Tensor:
        f = f0 = self.shallow(rgb)
        maps = []
        for block, weight in zip(self.blocks, self.logits.sigmoid(), strict=True):
            f = block(f)
            maps.append(weight * f)
        f = self.fuse(torch.cat(maps, 1)) + self.skip(f0)
        scales = [share * run(f) for share, run in zip(self.shares, self.branches, strict=True)]
        return self.output(sum(scales))
