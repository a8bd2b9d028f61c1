"""The report of a chip study."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from jaxspec.report.figures import embedded
from jaxspec.report.pages import fill
from jaxspec.report.study_figures import Drawing, Tables

_SHAPE = ["hidden1", "hidden2", "degree"]


def short_names(results: pd.DataFrame) -> dict[str, str]:
    """Call the cameras C1, C2 and so on, in the order in which they first occur."""
    names = dict.fromkeys(name for choice in results.cameras.unique() for name in choice.split("+"))
    return {name: f"C{number}" for number, name in enumerate(names, 1)}


def draw_figures(tables: Tables, results: pd.DataFrame, criterion: str) -> dict[int, str]:
    """Return the SVG of each figure, by the number that it has in the paper."""
    simulated = bool(results.simulated.any())
    return dict(Drawing(tables, short_names(results), criterion, simulated).figures())


def build_page(
    tables: Tables,
    figures: Mapping[int, str],
    results: pd.DataFrame,
    config: Mapping[str, Any],
    notices: Sequence[str],
) -> str:
    """Return one self-contained page."""
    data = ["cameras", "learning_size"]
    chosen = tables["chosen"].sort_values(["camera_count", *data, "family"])
    hits = tables["hits"].pivot(
        index=["layer", "layers", "method", "reach"],
        columns=["by", "camera_count"],
        values=["found", "any"],
    )
    counts = {
        "coefficients": tables["polynomial_counts"],
        "wins by best MSE": tables["degrees_by_best"],
        "wins by mean MSE": tables["degrees_by_mean"],
    }
    return fill(
        "study.html",
        notices=notices,
        config=config,
        models=results.method.value_counts().to_dict(),
        repeats=_describe_repeats(results, config["repeats"]),
        cameras=short_names(results),
        verdicts=dict(list(tables["verdicts"].groupby("solver", sort=False))),
        figures=embedded(figures),
        families=sorted(set(chosen.family)),
        chosen={
            key: {model.family: model for model in group.itertuples()}
            for key, group in chosen.groupby(data, sort=False)
        },
        hits=hits.sort_index(ascending=[True, True, True, False]).sort_index(axis=1),
        polynomials=pd.concat(counts, axis=1).sort_index(),
        one_layer=tables["one_layer_counts"],
        two_layers=tables["two_layer_counts"],
    )


def _describe_repeats(results: pd.DataFrame, wanted: int) -> str:
    repeated = results.dropna(subset="mse_test")
    fewest = repeated.groupby(["cameras", "learning_size", "method", *_SHAPE]).size().min()
    if fewest < wanted:
        return f"{wanted} repeats, of which some cells have only {fewest} so far"
    return "1 repeat" if wanted == 1 else f"{wanted} repeats"
