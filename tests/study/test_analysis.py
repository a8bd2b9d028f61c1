"""Each analysis on a small table whose answer can be worked out on paper."""

import numpy as np
import pandas as pd
import pytest

from jaxspec.errors import InputError
from jaxspec.study import coefficients, comparisons, profiling
from jaxspec.study.hypotheses import judge


def table(errors, cameras="a", size=100, method="lm", column="mse_test"):
    """``errors`` maps a shape, or a degree, to the values of its repeats."""
    rows = []
    for shape, values in errors.items():
        *hidden, degree = (0, 0, shape) if method == "polynomial" else (*(*shape, 0)[:2], 0)
        cell = cameras, size, method, *hidden, degree
        rows += [(*cell, repeat, value) for repeat, value in enumerate(np.atleast_1d(values))]
    names = ["cameras", "learning_size", "method", "hidden1", "hidden2", "degree", "repeat", column]
    return pd.DataFrame(rows, columns=names).astype({column: float})


def winners(*tables):
    return comparisons.cell_winners(
        comparisons.with_families(pd.concat(tables, ignore_index=True), [0])
    )


def test_narrow_shapes_are_omitted_as_in_the_paper():
    shapes = dict.fromkeys([(3,), (3, 9), (9, 3), (6, 9), (9, 9)], 1)
    kept = comparisons.with_families(
        pd.concat([table(shapes, "a+b"), table(shapes, "a+b+c")]), (4, 4, 7)
    )
    assert kept[["camera_count", "hidden1", "family"]].to_numpy().tolist() == [
        [2, 3, "lm, 1 layer"],
        [2, 6, "lm, 2 layers"],
        [2, 9, "lm, 2 layers"],
        [3, 3, "lm, 1 layer"],
        [3, 9, "lm, 2 layers"],
    ]


def test_diagonal_shares():
    above = {(1, 2): [1, 21], (1, 3): [2, 2], (2, 3): [9, 9]}
    below = {(2, 1): [3, 3], (3, 1): [6, 6], (3, 2): [7, 7]}
    # The bests average 35 / 7 = 5, and the means 45 / 7 = 6.4. One layer does not count.
    shares = comparisons.diagonal_shares(winners(table(above | below | {(2, 2): 7, (2,): 99})))
    assert shares.statistic.tolist() == ["best", "mean"]
    np.testing.assert_allclose(shares[["above", "below"]], np.array([[2, 1], [1, 2]]) * 100 / 3)


def test_the_average_of_normalised_differences():
    one = {(3,): [6, 10], (4,): [1, 1], (6,): [3, 3]}
    two = {(3, 3): [4, 28], (3, 6): [5, 5], (6, 3): [4, 8], (9, 3): [1, 1]}
    gains = comparisons.second_layer_gains(winners(table(one | two)))
    # Best: 6 / 4 and 3 / 4. Mean: 8 / 5 and 3 / 6. Widths 4 and 9 have no partner.
    assert gains.aond.tolist() == pytest.approx([(50 - 25) / 2, (60 - 50) / 2])


def test_the_best_by_another_metric_is_among_the_cell_winners():
    results = table({(3,): [1, 2], (6,): [4, 3]}).assign(gfc_test=[0.7, 0.99, 0.1, 0.8])
    chosen = [comparisons.best_models(winners(results), m) for m in ("mse_test", "gfc_test")]
    assert [one.gfc_test.item() for one in chosen] == [0.7, 0.8]


def test_trends_average_the_best_of_choices_with_as_many_cameras():
    errors = {("a", 50): 8, ("b", 50): 4, ("a", 90): 3, ("b", 90): 1, ("a+b", 50): 5}
    best = comparisons.best_models(
        winners(*(table({(3,): e, (4,): 9}, *d) for d, e in errors.items()))
    )
    trends = comparisons.trends(best, "mse_test").drop(columns="family")
    assert trends.to_numpy().tolist() == [[1, 50, 6], [1, 90, 2], [2, 50, 5]]


def test_table_3():
    assert coefficients.polynomial_counts(36).T.to_numpy().tolist() == [
        [144, 360, 720, 1260, 2016, 3024, 4320],
        [252, 1008, 3024, 7560, 16632, 33264, 61776],
        [360, 1980, 7920, 25740, 72072, 180180, 411840],
    ]
    tables = [table({2: [3, 3], 3: [1, 9]}, size=size, method="polynomial") for size in (50, 90)]
    wins = [
        coefficients.winning_degrees(winners(*tables), c) for c in ("mse_test", "mean_mse_test")
    ]
    assert [one[1].tolist()[:4] for one in wins] == [[0, 0, 2, 0], [0, 2, 0, 0]]


def test_tables_4_and_5():
    assert coefficients.one_layer_counts(36).loc[1, [3, 5]].tolist() == [156, 236]
    counts = coefficients.two_layer_counts(36).to_numpy()
    # The printed first column and last column. Each printed row rises evenly between them.
    first = [186, 225, 264, 303, 342, 381, 420, 459, 498, 537, 576, 615, 654, 693, 732, 771]
    last = [1986, 2160, 2334, 2508, 2682, 2856, 3030, 3204]
    last += [3378, 3552, 3726, 3900, 4074, 4248, 4422, 4596]
    np.testing.assert_array_equal(counts, np.linspace(first, last, 16, axis=1))


def averages(errors_by_size, reach, margin=1.5):
    tables = [table(errors, size=size) for size, errors in errors_by_size.items()]
    best = winners(*tables)
    return profiling.moving_averages(
        best.assign(mse_weighted=best.mse_test), "mse", margin, [reach]
    )


def test_a_centre_is_the_best_neighbourhood_not_the_best_shape():
    errors = dict(zip([(w,) for w in range(3, 22, 3)], [9, 0, 9, 3, 2, 1, 6], strict=True))
    profile = averages({100: errors}, 3)
    np.testing.assert_allclose(1.5 - profile.average, [4.5, 6, 4, 14 / 3, 2, 3, 3.5])
    centres = profiling.search_centres(profile)
    assert centres.centre.tolist() == [15]
    assert profiling.search_centres(averages({100: errors}, 3, margin=7)).centre.tolist() == [15]
    # The four best are 6, 18, 15 and 12, of which 6 is out of reach.
    hits = profiling.hit_rates(profile, centres)
    assert hits[["found", "any"]].to_numpy().tolist() == [[75, 100]] * 2


def test_the_line_through_the_centres_leads_to_a_new_learning_set():
    def bowl(a, b):
        widths = range(3, 49, 3)
        one = {(w,): abs(w - a) for w in widths}
        return one | {(v, w): abs(v - a) + abs(w - b) for v in widths for w in widths}

    profile = averages({100: bowl(9, 39), 200: bowl(27, 33), 300: bowl(27, 27)}, 3)
    centres = profiling.search_centres(profile).query("layers == 2")
    assert centres.centre.tolist() == [9, 27, 27, 39, 33, 27]
    assert centres.line.tolist() == pytest.approx([12, 21, 30, 39, 33, 27])
    hits = profiling.hit_rates(profile, profiling.search_centres(profile)).query("layers == 1")
    # About the line, 12 reaches 9 and 12; 21 reaches 24; 30 reaches 27 and 30. The fourth best
    # is the narrower of two that tie, and so is 3, 21 and 21.
    assert hits.found.tolist() == pytest.approx([75, 100 * (2 + 2 + 2) / 12])
    shapes = profiling.neighbourhood(profile, "a", 400, "lm")
    assert shapes == [(w,) for w in range(36, 43)] + [
        (v, w) for v in (36, 39, 42) for w in (18, 21, 24)
    ]
    assert max(profiling.neighbourhood(profile, "a", 9000, "lm")) == (51, 6)
    with pytest.raises(InputError, match="only lm on a"):
        profiling.neighbourhood(profile, "b", 400, "lm")


def study(error, noise, rng):
    """``error`` gives the independent MSE for the cameras, the size and a shape or a degree."""
    tables = []
    for cameras in ("a", "b", "a+b"):
        for size in (100, 200):
            for method, shapes in {"lm": [(6,), (6, 12), (12, 6)], "polynomial": [2]}.items():
                errors = {shape: [error(cameras, size, shape)] * 5 for shape in shapes}
                tables.append(table(errors, cameras, size, method, "mse_validation"))
    results = pd.concat(tables, ignore_index=True)
    results["mse_independent"] = results.mse_validation * rng.lognormal(0, noise, len(results))
    return judge(comparisons.with_families(results, [0]), "lm", 200, 0)


def test_effects_and_verdicts(rng):
    def error(cameras, size, shape):
        if shape == 2:
            return 1.6 * (size / 100) ** 0.5
        return {(6,): 1.0, (6, 12): 0.8, (12, 6): 1.6}[shape] * 100 / size / len(cameras)

    verdicts = study(error, 0, rng)
    # The network over the polynomial is 1/2, over 2 sqrt(2) at 200, and over 3 with both cameras.
    lead = 0.5 * (2 * 2**0.5) ** (-1 / 2) * 3 ** (-1 / 3)
    expected = [50, 20, 50, 100 * (1 - 2**0.5), 200 / 3, 100 * (1 - lead)]
    assert verdicts.effect.tolist() == pytest.approx(expected)
    assert verdicts.units.tolist() == [6, 6, 3, 3, 2, 6]
    assert verdicts.verdict.tolist() == [
        *["supported"] * 2,
        *["contradicted"] * 2,
        *["supported"] * 2,
    ]


def test_noise_alone_is_seldom_a_verdict(rng):
    verdicts = pd.concat([study(lambda *_: 1.0, 0.3, rng) for _ in range(8)])
    assert (verdicts.verdict == "undecided").mean() > 0.85


def test_a_grid_that_cannot_test_a_hypothesis_says_what_it_needs():
    results = table({(6,): [1, 2, 3]}, column="mse_validation").assign(mse_independent=1.0)
    verdicts = judge(comparisons.with_families(results, [0]), "lm", 100, 0)
    assert set(verdicts.verdict) == {"undecided"}
    assert verdicts.needs.all()


def test_verdicts_use_only_the_repeats_that_rival_cells_share():
    def verdicts(extra):
        cells = (
            table({(6,): [2, 3, 4, *extra], (9,): [1, 2, 1]}),
            table({1: [5, 6, 7]}, method="polynomial"),
        )
        results = pd.concat(cells).rename(columns={"mse_test": "mse_validation"})
        results = results.assign(mse_independent=results.mse_validation)
        return judge(comparisons.with_families(results, [0]), "lm", 100, 0)

    pd.testing.assert_frame_equal(verdicts([8, 9]), verdicts([]))
