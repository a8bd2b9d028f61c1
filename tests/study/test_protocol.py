import numpy as np
import pandas as pd
import pytest

from jaxspec.runs.configs import load_config
from jaxspec.study.cells import Cell
from jaxspec.study.comparisons import choose_models
from jaxspec.study.costs import cost
from jaxspec.study.plan import assign_shards, combine_cameras, plan_cells
from jaxspec.study.splits import Sizes, draw_split, learning_set_size


def test_set_sizes_of_the_paper():
    learning = [learning_set_size(1301, percent) for percent in (90, 50, 30, 20, 15)]
    assert learning == [1171, 650, 390, 260, 195]
    assert [Sizes.of(1301, size).training for size in learning] == [820, 455, 273, 182, 136]
    assert Sizes.of(1301, 650) == (455, 97, 98, 651)


def test_shards_cover_the_grid_at_even_costs():
    config = load_config("configs/munsell.py:study")
    cells = plan_cells(config, {"a": 3, "b": 3, "a+b": 6}, 1301)
    shards = assign_shards(cells, 7)
    loads = [sum(cost(cell) for cell in cells if shards[cell] == index) for index in range(7)]
    assert sum(loads) == sum(map(cost, cells))
    assert max(loads) < 1.01 * min(loads)
    assert len({(cell.bucket, shards[cell]) for cell in cells}) == len(
        {cell.bucket for cell in cells}
    )


@pytest.mark.parametrize(
    ("wanted", "every", "expected"),
    [
        ("", False, "a b c a+b+c"),
        ("", True, "a b c a+b a+c b+c a+b+c"),
        ("c a", False, "c a"),
        ("c a", True, "c a c+a"),
        ("c a+b", True, "c a+b"),
    ],
)
def test_choices_of_cameras(wanted, every, expected):
    assert combine_cameras(wanted.split(), list("abc"), every) == expected.split()


def test_a_models_folder_stays_inside_the_workdir():
    assert Cell("../x+y", 50, "lm", 6, 9, inputs=3).folder == "50-..%2Fx+y/lm-6-9"


def test_each_model_has_its_own_split_of_one_learning_set():
    cells = Cell("a", 50, "lm", 6, inputs=3), Cell("a", 50, "polynomial", degree=2, inputs=3)
    splits = [
        draw_split(np.arange(100), 50, 0, cell.rng(0, repeat))
        for cell in cells
        for repeat in (0, 1)
    ]
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(100))
    assert len({frozenset(split.independent) for split in splits}) == 1
    assert len({frozenset(split.training) for split in splits}) == 4


@pytest.mark.parametrize(
    ("groups", "most_divided"), [(np.arange(100) % 70, 0), (np.arange(100) // 2, 1)]
)
def test_repeats_of_a_colour_share_a_set_and_the_sizes_hold(groups, most_divided, rng):
    for _ in range(10):
        split = draw_split(groups, 50, 0, rng)
        assert tuple(map(len, split)) == Sizes.of(100, 50)
        assert sorted(np.concatenate(split)) == list(range(100))
        assert sum(len(set(groups[rows])) for rows in split) - len(set(groups)) <= most_divided


def test_the_choice_is_the_best_repeat_of_the_best_cell_on_validation():
    results = pd.DataFrame(
        {
            "hidden1": [6, 6, 12, 12],
            "repeat": [0, 1, 0, 1],
            "mse_validation": [1.0, 9.0, 3.0, 2.0],
            "mse_test": [0.0, 0.0, 1.0, 5.0],
            "mse_independent": [0.0, 0.0, 1.0, 5.0],
        }
    ).assign(cameras="a", learning_size=50, method="lm", hidden2=0, degree=0)
    chosen = choose_models(results.assign(coefficients=1, iterations=1))
    assert chosen[["hidden1", "repeat"]].to_numpy().tolist() == [[12, 1]]
