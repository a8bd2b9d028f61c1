import jax
import numpy as np
import pandas as pd
import pytest

from jaxspec.errors import InputError
from jaxspec.runs.configs import load_config
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.study import runner
from jaxspec.study.cells import Cell
from jaxspec.study.splits import draw_split
from jaxspec.workflows.grid import grid
from tests.builders import WAVELENGTHS, smooth_spectra, write_table


def config(**changes):
    settings = {"repeats": "3", "hidden": "(6,),(4,5)", "lm.max_epochs": "40"} | changes
    return load_config("configs/munsell.py", settings).config


@pytest.fixture(scope="module")
def pairs():
    values = smooth_spectra(np.random.default_rng(0), (120,))
    return Pairs(Spectra(values, WAVELENGTHS, ("",) * 120), {"a": values[:, ::3] ** 0.5})


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return tmp_path_factory.mktemp("grid")


@pytest.fixture(scope="module")
def results(pairs, workdir):
    return grid(config(), workdir, pairs)


def test_one_row_a_model(results, workdir):
    pd.testing.assert_frame_equal(results, pd.read_parquet(workdir / "results.parquet"))
    cells = results.groupby(["method", "hidden1", "hidden2", "degree"]).size().to_dict()
    polynomials = {("polynomial", 0, 0, degree): 3 for degree in (1, 2, 3, 4)}
    assert cells == {("lm", 4, 5, 0): 3, ("lm", 6, 0, 0): 3, **polynomials}


def test_networks_beat_a_straight_line(results):
    errors = results.groupby(["hidden1", "degree"]).mse_independent.median()
    assert max(errors[6, 0], errors[4, 0]) < 0.5 * errors[0, 1]


def test_a_row_matches_numpy(results, pairs):
    split = draw_split(120, 60, 0, Cell("a", 60, "polynomial", degree=1).rng(0, 2))
    x, y = np.column_stack([pairs.readings["a"], np.ones(120)]), pairs.spectra.values
    squares = (x @ np.linalg.lstsq(x[split.training], y[split.training])[0] - y) ** 2
    row = results.query("degree == 1 and repeat == 2").iloc[0]
    for name, rows in split._asdict().items():
        assert row[f"mse_{name}"] == pytest.approx(squares[rows].mean())


def test_a_cell_does_not_depend_on_the_rest_of_the_grid(results, pairs, tmp_path):
    alone = grid(config(hidden="(4,5),", methods="lm"), tmp_path, pairs)
    assert alone.mse_test.tolist() == results.query("hidden2 == 5").mse_test.tolist()


def test_the_gpus_plan_gives_the_same_models(pairs, tmp_path, monkeypatch):
    settings = config(
        hidden="(4,5),(5,3),(2,)", methods="lm", **{"lm.max_epochs": "2", "lm.mu": "1"}
    )
    expected = grid(settings, tmp_path / "cpu", pairs)
    # Padded widths, all lanes at once and batched factorisations, which need one worker on a CPU.
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(runner, "worker_count", lambda: 1)
    assert Cell("a", 60, "lm", 4, 5).program == Cell("a", 60, "lm", 5, 3).program
    results = grid(settings, tmp_path / "gpu", pairs)
    pd.testing.assert_frame_equal(
        *(r.drop(columns="seconds") for r in (results, expected)), rtol=1e-2
    )


def test_resuming_fits_only_the_missing_cells(results, pairs, workdir):
    (workdir / "cells" / f"{Cell('a', 60, 'lm', 6).key}.parquet").unlink()
    resumed = grid(config(), workdir, pairs)
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), results.drop(columns="seconds"))
    assert (resumed.seconds != results.seconds).tolist() == (results.hidden1 == 6).tolist()
    with pytest.raises(InputError, match=r"a \(readings\) differs"):
        grid(config(), workdir, Pairs(pairs.spectra, {"a": pairs.readings["a"][::-1]}))


def test_spectra_alone_are_photographed_by_three_cameras(pairs, tmp_path):
    table = write_table(tmp_path / "spectra.csv", pairs.spectra.values[:40])
    results = grid(config(methods="polynomial"), tmp_path, table)
    assert results.simulated.all()
    assert [name.count("+") for name in results.cameras.unique()] == [0, 0, 0, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cameras": "a+b"}, "no camera is called 'b'"),
        ({"hidden": "(3,3,3),"}, "config.hidden"),
        ({"methods": "newton"}, "config.methods"),
        ({"simulation.noise": "0.1"}, "the data has readings"),
        ({"learning_percents": "2"}, "empty"),
        ({"data.wavelengths": "380,730,10"}, "not extrapolated"),
    ],
)
def test_impossible_grids(changes, message, pairs, tmp_path):
    with pytest.raises(InputError, match=message):
        grid(config(**changes), tmp_path, pairs)
