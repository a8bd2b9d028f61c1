"""Every analysis of a study, as the tables that its report shows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from jaxspec.errors import InputError
from jaxspec.study import coefficients, comparisons, profiling
from jaxspec.study.cells import SOLVERS
from jaxspec.study.comparisons import choose_models
from jaxspec.study.hypotheses import judge
from jaxspec.study.loading import Study

_TREND_METRICS = ("mse", "gfc", "ciede2000_d50", "ciede2000_f2")


def analyse(study: Study) -> dict[str, pd.DataFrame]:
    """Return the tables by name. One that the grid has no models for is empty."""
    settings = study.config["analysis"]
    bands = int(study.plan.bands.iloc[0])
    results = comparisons.with_families(study.results, settings["narrowest"])
    if results.empty:
        raise InputError("config.analysis.narrowest leaves no model to analyse")
    winners = comparisons.cell_winners(results)
    chosen = choose_models(results, "family")
    averages = profile(study)
    centres = profiling.search_centres(averages)
    solvers = [solver for solver in SOLVERS if solver in set(results.method)] or [""]
    verdicts = {s: judge(results, s, settings["resamples"], study.config["seed"]) for s in solvers}
    # Bands beyond the visible have no colour differences.
    has_colour = "ciede2000_a_test" in winners
    return {
        "verdicts": _stacked(verdicts, "solver"),
        "diagonal": comparisons.diagonal_shares(winners),
        "gains": comparisons.second_layer_gains(winners),
        "trends": _trends(winners, chosen),
        "best": comparisons.best_models(winners),
        "best_colour": comparisons.best_models(winners, "ciede2000_a_test")
        if has_colour
        else winners[:0],
        "chosen": chosen,
        "averages": averages,
        "centres": centres,
        "hits": profiling.hit_rates(averages, centres),
        "polynomial_counts": coefficients.polynomial_counts(bands),
        "degrees_by_best": coefficients.winning_degrees(winners, "mse_test"),
        "degrees_by_mean": coefficients.winning_degrees(winners, "mean_mse_test"),
        "one_layer_counts": coefficients.one_layer_counts(bands),
        "two_layer_counts": coefficients.two_layer_counts(bands),
    }


def profile(study: Study, reaches: tuple[int, ...] = profiling.REACHES) -> pd.DataFrame:
    """Return the study's `jaxspec.study.profiling.moving_averages`, under its own settings."""
    settings = study.config["analysis"]
    winners = comparisons.cell_winners(
        comparisons.with_families(study.results, settings["narrowest"])
    )
    return profiling.moving_averages(winners, settings["criterion"], settings["margin"], reaches)


def _trends(winners: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    tables = {}
    for metric in (one for one in _TREND_METRICS if f"{one}_test" in winners):
        tested, independent = f"{metric}_test", f"{metric}_independent"
        tables[tested] = comparisons.trends(comparisons.best_models(winners, tested), tested)
        tables[independent] = comparisons.trends(chosen, independent)
    return _stacked(tables, "metric")


def _stacked(tables: Mapping[str, Any], column: str) -> pd.DataFrame:
    labelled = [table.assign(**{column: name}) for name, table in tables.items()]
    return pd.concat(labelled, ignore_index=True)
