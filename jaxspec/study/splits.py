"""The study's division of samples: a learning set split anew for each model, and the rest."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int


class Sizes(NamedTuple):
    """How many samples each set holds. The first three make up the learning set."""

    training: int
    validation: int
    test: int
    independent: int

    @classmethod
    def of(cls, samples: int, learning_size: int) -> "Sizes":
        """Divide the learning set 70:15:15, rounding as the paper's counts require."""
        training = round(70 * learning_size / 100)
        validation = (learning_size - training) // 2
        test = learning_size - training - validation
        return cls(training, validation, test, samples - learning_size)


class Split(NamedTuple):
    """The rows of each set."""

    training: Int[np.ndarray, "*repeats _"]
    validation: Int[np.ndarray, "*repeats _"]
    test: Int[np.ndarray, "*repeats _"]
    independent: Int[np.ndarray, "*repeats _"]

    def undivided(self) -> "Split":
        """Of several repeats, return one that trains on their whole learning set."""
        learning = np.sort(np.hstack(self[:3])[:1])
        return Split(learning, learning[:, :0], learning[:, :0], self.independent[:1])

    def masks(self, samples: int) -> Bool[np.ndarray, "models 4 samples"]:
        """Of several repeats, return where each set lies."""
        masks = np.zeros((len(self.training), len(self), samples), bool)
        for index, rows in enumerate(self):
            np.put_along_axis(masks[:, index], rows, True, axis=1)
        return masks


def learning_set_size(samples: int, percent: float) -> int:
    """Return ``percent`` of the samples, with a half rounded to even."""
    return round(samples * percent / 100)


def draw_split(
    groups: Int[np.ndarray, " samples"], learning_size: int, seed: int, rng: np.random.Generator
) -> Split:
    """Draw a split. ``seed`` and the size fix the independent set; ``rng`` divides the rest.

    Samples with one label in ``groups`` share a set, as far as the sets' sizes allow.
    """
    *parts, _ = Sizes.of(len(groups), learning_size)
    learning, rest = draw_learning_set(groups, learning_size, seed)
    return Split._make([*_distribute(rng.permutation(learning), groups, parts), rest])


def draw_learning_set(
    groups: Int[np.ndarray, " samples"], size: int, seed: int
) -> list[Int[np.ndarray, " _"]]:
    """Return the rows of the learning set, and those of the independent set."""
    rows = np.random.default_rng([seed, size]).permutation(len(groups))
    return _distribute(rows, groups, [size, len(groups) - size])


def _distribute(rows: np.ndarray, groups: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    """Put each group in turn into the first set that has room for it."""
    if len(np.unique(groups[rows])) == len(rows):
        return np.split(rows, np.cumsum(sizes)[:-1])
    members = defaultdict(list)
    for row, group in zip(rows.tolist(), groups[rows].tolist(), strict=True):
        members[group].append(row)
    sets: list[list[int]] = [[] for _ in sizes]

    def room_for(count: int) -> list[list[int]]:
        return [one for one, size in zip(sets, sizes, strict=True) if len(one) + count <= size]

    left_over: list[int] = []
    for group in members.values():
        roomy = room_for(len(group))
        target = roomy[0] if roomy else left_over
        target.extend(group)
    for row in left_over:
        room_for(1)[0].append(row)
    return [np.array(one) for one in sets]
