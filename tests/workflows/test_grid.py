import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from itertools import product
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from jaxspec.errors import InputError
from jaxspec.evaluation.samples import SampleScores
from jaxspec.regression.batched_training import train_networks
from jaxspec.runs.configs import load_config
from jaxspec.spectra import colour_tables
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.study import fitting, runner
from jaxspec.study.cells import Cell
from jaxspec.study.data import load_data
from jaxspec.study.loading import load_study
from jaxspec.study.splits import draw_split
from jaxspec.workflows.evaluate_calibration import evaluate_calibration
from jaxspec.workflows.grid import grid, plan_grid, unfinished
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.report import report
from tests.builders import WAVELENGTHS, flags, smooth_spectra, write_table


def config(**changes):
    settings = {"repeats": "3", "hidden": "(6,),(4,5)", "lm.max_epochs": "40"}
    settings |= {"data.duplicates": "0"} | changes
    return load_config("configs/munsell.py", settings)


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
    together = {("ensemble", 4, 5, 0): 1, ("ensemble", 6, 0, 0): 1, ("kernel", 0, 0, 0): 1}
    assert cells == {("lm", 4, 5, 0): 3, ("lm", 6, 0, 0): 3, **polynomials, **together}
    assert results.mse_test.isna().tolist() == results.method.isin(["kernel", "ensemble"]).tolist()


def test_networks_beat_a_straight_line(results):
    errors = results.groupby(["method", "hidden1", "degree"]).mse_independent
    assert errors.median()[["lm", "kernel"]].max() < 0.5 * errors.median()["polynomial", 0, 1]
    assert (errors.mean()["ensemble"] < errors.mean()["lm"]).all()


def test_a_row_matches_numpy(results, pairs):
    split = draw_split(
        np.arange(120), 60, 0, Cell("a", 60, "polynomial", degree=1, inputs=3).rng(0, 2)
    )
    x, y = np.column_stack([pairs.readings["a"], np.ones(120)]), pairs.spectra.values
    predicted = x @ np.linalg.lstsq(x[split.training], y[split.training])[0]
    squares, scores = (predicted - y) ** 2, SampleScores(pairs.spectra, predicted).items
    row = results.query("degree == 1 and repeat == 2").iloc[0]
    for name, rows in split._asdict().items():
        assert row[f"mse_{name}"] == pytest.approx(squares[rows].mean())
    for metric in set(scores) - {"rmse"}:
        test, independent = (
            scores[metric][split.test].mean(),
            scores[metric][split.independent].mean(),
        )
        assert row[f"{metric}_test"] == pytest.approx(test)
        assert row[f"{metric}_weighted"] == pytest.approx((9 * test + 60 * independent) / 69)


def test_each_cells_best_model_is_a_folder_that_repeats_its_score(results, pairs, workdir):
    saved = results[results.model != ""]
    assert len(saved) == 9
    assert saved.query("method == 'lm'").mse_validation.tolist() == [
        results.query("method == 'lm' and hidden1 == @width").mse_validation.min()
        for width in (6, 4)
    ]
    rows = draw_split(np.arange(120), 60, 0, np.random.default_rng(0)).independent
    spectra = Spectra(pairs.spectra.values[rows], WAVELENGTHS, ("",) * 60)
    held = Pairs(spectra, {"unused": np.ones((60, 3)), "a": pairs.readings["a"][rows]})
    for row in saved.query("degree in (0, 2)").itertuples():
        scores = evaluate_calibration(workdir / row.model, held).scores.mean
        assert scores["mse"] == pytest.approx(row.mse_independent, rel=1e-3)
        assert scores["coverage"] == pytest.approx(0.9, abs=0.02)
        cube = reconstruct(pairs.readings["a"][rows][None], workdir / row.model)
        assert np.mean((cube.values - spectra.values) ** 2) == pytest.approx(
            scores["mse"], rel=1e-2
        )
    with pytest.raises(InputError, match="this very data"):
        evaluate_calibration(workdir / row.model, pairs)


def test_a_cell_does_not_depend_on_the_rest_of_the_grid(results, pairs, tmp_path):
    alone = grid(config(hidden="(4,5),", methods="lm"), tmp_path, pairs)
    assert (
        alone.mse_test.tolist()
        == results.query("hidden2 == 5 and method == 'lm'").mse_test.tolist()
    )


def test_the_gpus_plan_gives_the_same_models(pairs, tmp_path, monkeypatch):
    settings = config(
        hidden="(4,5),(5,3),(2,)", methods="lm", **{"lm.max_epochs": "2", "lm.mu": "1"}
    )
    expected = grid(settings, tmp_path / "cpu", pairs)
    # Padded widths, one batch and batched factorisations, which need one worker on a CPU.
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(runner, "worker_count", lambda: 1)
    assert (
        Cell("a", 60, "lm", 4, 5, inputs=3).program == Cell("a", 60, "lm", 5, 3, inputs=3).program
    )
    results = grid(settings, tmp_path / "gpu", pairs)
    pd.testing.assert_frame_equal(
        *(r.drop(columns="seconds") for r in (results, expected)), rtol=1e-2
    )


def test_a_table_that_lists_each_colour_thrice_is_not_flattered(pairs, tmp_path, rng):
    values = np.tile(rng.uniform(0.2, 0.8, (40, 7)), (3, 1)) + rng.normal(0, 0.002, (120, 7))
    thrice = Pairs(Spectra(values, WAVELENGTHS, ("",) * 120), {"a": values[:, ::3]})
    settings = load_config("configs/munsell.py", {"methods": "kernel"})
    # Three bands are the readings. Nothing can be known of the other four.
    assert grid(settings, tmp_path, thrice).mse_independent.item() > 0.8 * values.var() * 4 / 7


def test_workers_take_different_devices(pairs, tmp_path, monkeypatch):
    used, together = set(), threading.Barrier(2, timeout=60)

    def spy(weights, *arguments, **options):
        used.update(weights[0].devices())
        together.wait()
        return train_networks(weights, *arguments, **options)

    monkeypatch.setattr(fitting, "train_networks", spy)
    monkeypatch.setattr(runner, "worker_count", lambda: 2)
    grid(config(methods="lm"), tmp_path, pairs)
    assert used == set(jax.local_devices()[:2])


def test_resuming_fits_only_the_missing_cells(results, pairs, workdir):
    (workdir / "cells" / f"{Cell('a', 60, 'lm', 6, inputs=3).key}.parquet").unlink()
    resumed = grid(config(), workdir, pairs)
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), results.drop(columns="seconds"))
    assert (resumed.seconds != results.seconds).tolist() == (results.hidden1 == 6).tolist()
    with pytest.raises(InputError, match=r"a \(readings\) differs"):
        grid(config(), workdir, Pairs(pairs.spectra, {"a": pairs.readings["a"][::-1]}))


def test_two_shards_of_which_one_is_killed_give_the_rows_of_one_run(pairs, tmp_path):
    readings = dict(zip("RGB", pairs.readings["a"].T, strict=True))
    table = write_table(tmp_path / "pairs.csv", pairs.spectra.values, readings)
    changes = {"methods": "lm,scg,polynomial,ensemble", "hidden": "3,4,5,6", "repeats": "3"}
    command = [sys.executable, "-m", "jaxspec", "grid", "--config", "configs/munsell.py"]
    command += ["--data", table, "--workdir", tmp_path / "two", *flags(changes), "--shard", "1/2"]
    settings = load_config("configs/munsell.py", changes)
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list((tmp_path / "two/cells").glob("[!.]*")):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    grid(settings, tmp_path / "two", table, shard=(2, 2))
    assert "unfinished, of shard 1/2" in report(tmp_path / "two").notices[0]
    subprocess.run(command, check=True)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "two/results.parquet").drop(columns="seconds"),
        grid(settings, tmp_path / "one", table).drop(columns="seconds"),
        check_exact=True,
    )


def test_shards_in_their_own_workdirs_join_in_a_report(pairs, tmp_path):
    folders = [tmp_path / name for name in "abc"]
    for index, seed in enumerate("001"):
        grid(config(methods="polynomial", seed=seed), folders[index], pairs, shard=(index, 2))
    assert [len(load_study(folders[:n]).unfinished_shards()) for n in (1, 2)] == [1, 0]
    with pytest.raises(InputError, match="seed was 1 and is now 0"):
        load_study(folders)


def test_a_studys_profile_narrows_the_search_at_a_new_size(results, pairs, workdir):
    settings = config(methods="lm", learning_sizes="80", **{"profile.study": str(workdir)})
    settings.profile.reach = 3
    shapes = {cell.hidden for cell in plan_grid(settings, pairs).cells}
    assert shapes == {*product(range(3, 10)), *product((3, 6), (3, 6, 9))}


def test_the_papers_counts(run, rng):
    write_table(Path("chips.csv"), smooth_spectra(rng, (1301,)))
    status, out, _ = run(
        "grid", "--config=configs/munsell.py:paper", "--data=chips.csv", "--dry-run"
    )
    counts = "734,720 two-layer networks, 132,020 one-layer networks, 9,184 polynomials"
    assert (status, counts in out, "875,924 models" in out) == (0, True, True)
    assert [path.name for path in Path().iterdir()] == ["chips.csv"]


def test_cameras_from_files_read_as_the_same_cameras_by_name(pairs, tmp_path):
    nikon = colour_tables.camera("nikon_5100")
    rows = dict(zip(nikon.wavelengths.tolist(), nikon.values.T.tolist(), strict=True))
    reversed_ = {
        "index": {"main": list("BGR")},
        "data": {"main": {k: v[::-1] for k, v in rows.items()}},
    }
    (tmp_path / "One_380_780_5.json").write_text(json.dumps({"spectral_data": reversed_}))
    lines = [f"{nm};{r};{g};{b}".replace(".", ",") for nm, (r, g, b) in rows.items()]
    (tmp_path / "two.csv").write_text("\n".join(["nm;R;G;B", *lines]))
    settings = config(cameras=f"{tmp_path},nikon_5100+{tmp_path}/two.csv")
    data = load_data(settings, Pairs(pairs.spectra, {}))
    assert data.choices == ["One", "two", "nikon_5100+two"]
    assert len(set(data.hashes.values())) == 1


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
        ({"learning_sizes": "120"}, "empty"),
        ({"gd.momentum": "1"}, "below 1"),
        ({"profile.study": "nowhere"}, "not the workdir"),
        ({"data.wavelengths": "380,730,10"}, "not extrapolated"),
    ],
)
def test_impossible_grids(changes, message, pairs, tmp_path):
    with pytest.raises(InputError, match=message):
        grid(config(**changes), tmp_path, pairs)


def test_only_the_recorded_independent_rows_are_a_fair_test(pairs, results, workdir):
    row = results[(results.method == "polynomial") & (results.model != "")].iloc[0]
    held = pd.read_parquet(workdir / "samples.parquet").independent_60.to_numpy()

    def part(rows):
        values = pairs.spectra.values[rows]
        return Pairs(
            Spectra(values, WAVELENGTHS, ("",) * len(values)), {"a": pairs.readings["a"][rows]}
        )

    fair = evaluate_calibration(workdir / row.model, part(held)).scores.mean
    recorded = json.loads((workdir / row.model / "model.json").read_text())["scores"]
    assert fair["mse"] == pytest.approx(recorded["independent"]["mse"], rel=1e-3)
    assert (
        evaluate_calibration(workdir / row.model, part(~held), allow_seen=True).scores.mean[
            "coverage"
        ]
        > 0.85
    )
    with pytest.raises(InputError, match="part of it"):
        evaluate_calibration(workdir / row.model, part(np.s_[:40]))


def test_a_dry_run_sees_the_workdir_and_overwrite_spares_the_users_models(pairs, tmp_path):
    first, second = (config(methods="polynomial", learning_percents=n) for n in ("20", "30"))
    old = tmp_path / grid(first, tmp_path, pairs).model.max()
    assert unfinished(first, plan_grid(first, pairs), tmp_path).cells == []
    with pytest.raises(InputError, match="learning_percents was"):
        unfinished(second, plan_grid(second, pairs), tmp_path)
    kept = shutil.copytree(old, tmp_path / "models/keeper")
    grid(second, tmp_path, pairs, overwrite=True)
    assert ((kept / "model.json").exists(), old.exists()) == (True, False)
