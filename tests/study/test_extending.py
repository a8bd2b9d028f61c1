"""A grid that grows in its workdir must end as a fresh grid of the larger config would."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxspec.cli.grid_results import format_estimate
from jaxspec.errors import InputError
from jaxspec.runs.configs import load_config
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.study import fitting, runner, store
from jaxspec.study.loading import load_study
from jaxspec.workflows.grid import grid, plan_grid, unfinished
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.report import report
from tests.builders import WAVELENGTHS, smooth_spectra

VALUES = smooth_spectra(np.random.default_rng(0), (40,))
PAIRS = Pairs(Spectra(VALUES, WAVELENGTHS, ("",) * 40), {"a": VALUES[:, ::3] ** 0.5})
TWO_CAMERAS = replace(PAIRS, readings=PAIRS.readings | {"b": VALUES[:, 1::2]})
LARGER = {"repeats": "4", "methods": "lm,scg,polynomial,ensemble,wiener"}


def config(**changes):
    settings = {"repeats": "2", "hidden": "(4,),", "methods": "lm,ensemble", "data.duplicates": "0"}
    settings |= {"lm.max_epochs": "10", "scg.max_epochs": "10"}
    return load_config("configs/munsell.py", settings | changes)


@pytest.fixture(scope="module")
def smaller(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("smaller")
    grid(config(methods=LARGER["methods"]), workdir, PAIRS)
    return workdir


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("fresh")
    grid(config(**LARGER), workdir, PAIRS)
    return workdir


@pytest.fixture
def workdir(smaller, tmp_path):
    return shutil.copytree(smaller, tmp_path / "grid")


@pytest.fixture
def trained(monkeypatch):
    """The number of networks in each call that trains some."""
    counts, train = [], fitting.train_networks

    def spy(weights, *arguments, **options):
        counts.append(len(weights[0]))
        return train(weights, *arguments, **options)

    monkeypatch.setattr(fitting, "train_networks", spy)
    return counts


def predict(folder):
    return reconstruct(PAIRS.readings["a"][None], folder).values


def assert_same(workdir, fresh, methods=None):
    results, expected = (pd.read_parquet(one / "results.parquet") for one in (workdir, fresh))
    if methods:
        expected = expected[expected.method.isin(methods)].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        results.drop(columns="seconds"), expected.drop(columns="seconds"), rtol=1e-9
    )
    for folder in set(results.model) - {""}:
        np.testing.assert_allclose(predict(workdir / folder), predict(fresh / folder), rtol=1e-6)


def test_only_the_new_repeats_are_fitted(workdir, fresh, trained):
    before = pd.read_parquet(workdir / "results.parquet")
    after = grid(config(**LARGER), workdir, PAIRS)
    assert trained == [2, 2]
    assert_same(workdir, fresh)
    kept = [rows.query("repeat < 2 and method != 'ensemble'") for rows in (before, after)]
    assert kept[0].seconds.tolist() == kept[1].seconds.tolist()
    # Both must occur for this to be a test: a best model that stays, and one that is replaced.
    assert set(after.query("model != '' and method != 'ensemble'").repeat < 2) == {True, False}


def test_one_repeat_at_a_time(workdir, fresh):
    for repeats in "34":
        grid(config(**LARGER | {"repeats": repeats}), workdir, PAIRS)
    assert_same(workdir, fresh)


@pytest.mark.parametrize("first", ["lm", "ensemble"])
def test_lm_and_its_ensemble_can_follow_each_other_without_training(
    first, fresh, tmp_path, trained
):
    for repeats in "24":
        grid(config(methods=first, repeats=repeats), tmp_path, PAIRS)
    grid(config(repeats="4"), tmp_path, PAIRS)
    assert trained == [2, 2]
    assert_same(tmp_path, fresh, ["lm", "ensemble"])


@pytest.mark.parametrize("damaged", [False, True])
def test_weights_that_were_not_kept_are_trained_again(damaged, workdir, fresh, trained):
    [weights] = workdir.glob("cells/*.npz")
    if damaged:
        weights.write_bytes(weights.read_bytes()[:500])
    else:
        weights.unlink()
    grid(config(**LARGER), workdir, PAIRS)
    assert sorted(trained) == [2, 4]
    assert_same(workdir, fresh)


def test_more_shapes_cameras_and_learning_sets(tmp_path, trained):
    grid(config(methods="lm"), tmp_path / "grown", PAIRS)
    larger = config(methods="lm,kernel", hidden="3,4", learning_percents="60,50", cameras="b,a")
    grid(larger, tmp_path / "grown", TWO_CAMERAS)
    assert len(trained) == 8
    grid(larger, tmp_path / "fresh", TWO_CAMERAS)
    assert_same(tmp_path / "grown", tmp_path / "fresh")
    assert "independent_24" in pd.read_parquet(tmp_path / "grown/samples.parquet")


def test_a_simulated_camera_can_be_added(tmp_path):
    spectra = Pairs(PAIRS.spectra, {})
    noisy = {"methods": "wiener", "simulation.noise": "0.01"}
    first = grid(config(cameras="nikon_5100", **noisy), tmp_path, spectra)
    both = grid(config(cameras="sigma_sdmerill,nikon_5100", **noisy), tmp_path, spectra)
    pd.testing.assert_frame_equal(both[2:].reset_index(drop=True), first)


def test_a_new_solver_may_bring_its_settings(tmp_path):
    grid(config(methods="wiener"), tmp_path, PAIRS)
    results = grid(config(methods="wiener,scg", **{"scg.max_epochs": "3"}), tmp_path, PAIRS)
    assert results.iterations.max() == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"repeats": "1"}, "repeats was 2 and is now 1.*keep at least 2 repeats"),
        ({"hidden": "(5,),"}, "hidden was.*the shape of lm-4"),
        ({"methods": "lm,scg,polynomial,wiener"}, "methods was.*the method ensemble"),
        ({"learning_percents": "60"}, "learning_percents was.*the learning set of 20"),
        ({"cameras": "b"}, "cameras was.*a in config.cameras"),
        ({"seed": "1"}, "seed was 0 and is now 1"),
        ({"lm.mu": "1"}, "lm.mu was"),
    ],
)
def test_nothing_finished_may_be_lost_or_changed(changes, message, workdir):
    before = (workdir / "run.json").read_text()
    with pytest.raises(InputError, match=message) as refusal:
        grid(config(**LARGER | changes), workdir, TWO_CAMERAS)
    assert "may gain repeats, shapes, cameras" in str(refusal.value)
    assert (workdir / "run.json").read_text() == before


def test_a_table_that_gains_a_camera_must_keep_its_old_combination(tmp_path):
    grid(config(methods="wiener"), tmp_path, TWO_CAMERAS)
    three = replace(PAIRS, readings=TWO_CAMERAS.readings | {"c": VALUES[:, :3]})
    with pytest.raises(InputError, match=r"keep a\+b in config.cameras"):
        grid(config(methods="wiener"), tmp_path, three)


def test_a_dry_run_counts_only_what_is_left(workdir):
    larger = config(**LARGER | {"repeats": "5"})
    plan = plan_grid(larger, PAIRS)
    left = unfinished(larger, plan, workdir)
    counts = {"one-layer network": 6, "polynomial": 6, "wiener model": 3, "ensemble": 1}
    assert left.model_counts() == counts
    assert left.core_seconds() < plan.core_seconds()
    assert "left to fit: 16 models in 5 cells" in format_estimate(plan, left)


def test_an_extension_in_shards(workdir, fresh):
    grid(config(**LARGER), workdir, PAIRS, shard=(0, 2))
    written = report(workdir)
    assert "of shard 1/2" in written.notices[0]
    assert "some cells have only 2 so far" in written.page.read_text("utf-8")
    grid(config(**LARGER), workdir, PAIRS, shard=(1, 2))
    assert_same(workdir, fresh)


def test_shards_in_their_own_workdirs_each_start_from_a_copy(workdir, fresh, tmp_path):
    folders = [workdir, shutil.copytree(workdir, tmp_path / "other")]
    for index, folder in enumerate(folders):
        grid(config(**LARGER), folder, PAIRS, shard=(index, 2))
    joined, expected = (
        load_study(some).results.sort_values(["method", "degree", "repeat"], ignore_index=True)
        for some in (folders, [fresh])
    )
    pd.testing.assert_frame_equal(joined.drop(columns="seconds"), expected.drop(columns="seconds"))


class Killed(BaseException):
    pass


@contextmanager
def killed_after(writes):
    """Let a grid finish only so many of its files and model folders."""
    left = iter(range(writes))

    def limited(write):
        def unless_dead(*arguments):
            if next(left, None) is None:
                raise Killed
            return write(*arguments)

        return unless_dead

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(store, "atomic_path", limited(store.atomic_path))
        patch.setattr(runner, "save_model", limited(runner.save_model))
        yield


# The plan, the samples, the table without its models, weights, two models, and the new table.
@pytest.mark.parametrize("writes", range(8))
def test_a_kill_between_any_two_writes(writes, fresh, tmp_path):
    grid(config(), tmp_path, PAIRS)
    with killed_after(writes):
        grid(config(repeats="4"), tmp_path, PAIRS)
    study = load_study([tmp_path])
    assert study.plan.finished.all() == (len(study.results) == 5) == (writes == 7)
    for row in study.results.query("model != ''").itertuples():
        scores = json.loads((tmp_path / row.model / "model.json").read_text())["scores"]
        assert scores["independent"]["mse"] == pytest.approx(row.mse_independent, rel=1e-3)
    grid(config(repeats="4"), tmp_path, PAIRS)
    assert_same(tmp_path, fresh, ["lm", "ensemble"])


def test_an_extension_that_finished_nothing_can_be_taken_back(smaller, tmp_path):
    grid(config(), tmp_path, PAIRS)
    with killed_after(6):
        grid(config(repeats="4"), tmp_path, PAIRS)
    grid(config(), tmp_path, PAIRS)
    assert_same(tmp_path, smaller, ["lm", "ensemble"])


def test_a_workdir_of_format_1_resumes_and_grows(tmp_path, trained):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored/format_1/grid", tmp_path / "grid")
    assert load_study([stored]).plan.finished.all()
    before = pd.read_parquet(stored / "results.parquet")
    changes = {"repeats": "3", "hidden": "(6,),", "learning_percents": "30"}
    settings = load_config("configs/munsell.py", changes | {"methods": "lm,polynomial"})
    pairs = replace(PAIRS, readings={"camera": PAIRS.readings["a"]})
    # The table that it was fitted to is not stored, so one of the same size stands in for it.
    record = json.loads((stored / "run.json").read_text())
    record["data"] = plan_grid(settings, pairs).data.identity()
    (stored / "run.json").write_text(json.dumps(record))

    pd.testing.assert_frame_equal(grid(settings, stored, pairs), before)
    settings.repeats = 5
    after = grid(settings, stored, pairs)
    assert (trained, len(after)) == ([2], 10)
    assert after.query("repeat < 3").mse_test.tolist() == before.mse_test.tolist()
    settings.methods = ("lm", "polynomial", "ensemble")
    assert len(grid(settings, stored, pairs)) == 11
    assert trained == [2, 3]
