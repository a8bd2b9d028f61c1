"""The tables that compare models on the same scenes: means, costs and paired tests."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import median
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.stats import wilcoxon

from jaxspec.datasets.scenes import Image
from jaxspec.evaluation.metrics import METRICS
from jaxspec.evaluation.scenes import Scores, Scoring
from jaxspec.models.base import Model
from jaxspec.models.trained import TrainedModel
from jaxspec.networks.flops import count_flops

TESTED = ("mrae", "rmse")
"""The errors for which the table of models has a test against the best row."""

_MOST_TIMINGS, _TIMING_SECONDS = 5, 1.0
_FACTS = {"network": "", "settings": "", "workdirs": "", "runs": 1, "folds": 0}
_MEASURES = ("parameters", "multiply_adds", "latency_ms", "valid_mrae")


@dataclass(frozen=True)
class Row:
    """A line of the table: a group of runs, their ensemble, a baseline or somebody's cubes."""

    name: str
    scores: Sequence[Scores]
    """Of each run, on the same scenes."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Those of its other columns that are known."""


def cost_of(model: Model, image: Image, scoring: Scoring) -> dict[str, float]:
    """Return the size of a model from ``train``, and its work and time for one image."""
    assert isinstance(model, TrainedModel)
    return {
        "parameters": sum(x.size for x in jax.tree.leaves(model.trees()["weights"])),
        "multiply_adds": count_flops(model.traced(image.shape[:2])) / 2,
        "latency_ms": latency_ms(model, image, scoring),
    }


def latency_ms(model: Model, image: Image, scoring: Scoring) -> float:
    """Return the median time of a few predictions, by a model that has made one of this size."""
    seconds: list[float] = []
    while len(seconds) < _MOST_TIMINGS and sum(seconds) < _TIMING_SECONDS:
        start = time.perf_counter()
        scoring.predict(model, image)
        seconds.append(time.perf_counter() - start)
    return 1e3 * median(seconds)


def comparison_tables(rows: Sequence[Row]) -> dict[str, pd.DataFrame]:
    """Return the tables ``models``, ``scenes`` and ``tests``, as docs/stored.md lists them."""
    by_scene = {row.name: _by_scene(row) for row in rows}
    tests = paired_tests(by_scene)
    records = []
    for row in rows:
        means = pd.DataFrame([one.mean for one in row.scores])
        facts = _FACTS | dict.fromkeys(_MEASURES, np.nan) | dict(row.facts)
        spreads = means.std().add_suffix("_spread")
        records.append({"model": row.name, **facts, **means.mean(), **spreads})
    models = pd.DataFrame(records).set_index("model")
    counts = ["parameters", "multiply_adds"]
    models[counts] = models[counts].astype(float).round().astype("Int64")
    for metric in TESTED:
        best, own = models[metric].fillna(np.inf).idxmin(), tests[tests.metric == metric]
        either_way = pd.concat([own, own.assign(model=own.other, other=own.model)])
        models[f"{metric}_p"] = either_way[either_way.other == best].set_index("model").p_holm
    scenes = pd.concat(by_scene, names=["model"]).reset_index().drop(columns="twin")
    return {"models": models, "scenes": scenes, "tests": tests}


def paired_tests(by_scene: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Test each pair of models by Wilcoxon's two-sided signed-rank test over the scenes."""
    records = []
    for metric in METRICS:
        for (name, ours), (other, theirs) in combinations(by_scene.items(), 2):
            differences = (ours[metric] - theirs[metric]).dropna().to_numpy()
            # Equal scores carry no sign, and SciPy refuses a sample of nothing else.
            signed = differences[differences != 0]
            p = wilcoxon(signed).pvalue if len(signed) else 1.0
            mean = differences.mean() if len(differences) else np.nan
            records.append((metric, name, other, len(differences), (signed < 0).sum(), mean, p))
    columns = ["metric", "model", "other", "scenes", "lower", "difference", "p"]
    tests = pd.DataFrame(records, columns=columns).astype({"p": float})
    return tests.assign(p_holm=tests.groupby("metric").p.transform(lambda p: holm(p.to_numpy())))


def holm(p: Float[np.ndarray, " tests"]) -> Float[np.ndarray, " tests"]:
    """Return p-values adjusted by Holm's method, for the chance of any false finding."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)]


def _by_scene(row: Row) -> pd.DataFrame:
    """Return each scene's metrics, averaged over the row's runs."""
    tables = []
    for scores in row.scores:
        table = pd.DataFrame([{"scene": item.name, **item.metrics} for item in scores.items])
        # Scenes of different splits may share a name.
        tables.append(table.assign(twin=table.groupby("scene").cumcount()))
    return pd.concat(tables).groupby(["scene", "twin"], sort=False).mean()
