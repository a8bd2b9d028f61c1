"""Calibration methods in a grid, and cameras that are not RGB."""

import numpy as np
import pytest

from jaxspec.cli.grid_results import format_results
from jaxspec.errors import InputError
from jaxspec.regression.linear import Linear, fit_pca, fit_pseudo_inverse, fit_wiener
from jaxspec.regression.methods import register_method
from jaxspec.regression.readings import Examples, linearization
from jaxspec.runs.configs import load_config
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.study.cells import Cell
from jaxspec.study.data import load_data
from jaxspec.study.splits import draw_split
from jaxspec.workflows.grid import grid, plan_grid
from jaxspec.workflows.reconstruct import reconstruct
from jaxspec.workflows.report import report
from tests.builders import WAVELENGTHS, smooth_spectra

VALUES = smooth_spectra(np.random.default_rng(0), (60,))
READINGS = VALUES[:, ::3] ** 0.5
PAIRS = Pairs(Spectra(VALUES, WAVELENGTHS, ("",) * 60), {"a": READINGS})


def config(**changes):
    return load_config("configs/munsell.py", {"repeats": "3", "data.duplicates": "0"} | changes)


def test_the_prior_is_not_scored_on_the_chips_that_it_learnt():
    with pytest.raises(InputError, match="fitted to the Munsell chips"):
        load_data(load_config("configs/munsell.py", {"methods": "prior"}))


def test_each_repeat_learns_from_its_own_training_samples(tmp_path):
    results = grid(config(methods="wiener"), tmp_path, PAIRS)
    assert results.repeat.tolist() == [0, 1, 2]
    for row in results.itertuples():
        rng = Cell("a", 30, "wiener", inputs=3).rng(0, row.repeat)
        split = draw_split(np.arange(60), 30, 0, rng)
        white, gamma = linearization(READINGS[split.training], VALUES[split.training], [3])
        x = (READINGS / white) ** gamma
        predicted = fit_wiener(Examples(x, VALUES, np.arange(60)).rows(split.training))(x)
        error = np.mean((predicted - VALUES)[split.validation] ** 2)
        assert row.mse_validation == pytest.approx(error)
        assert bool(row.model) == (row.mse_validation == results.mse_validation.min())
        if row.model:
            saved = reconstruct(READINGS[None], tmp_path / row.model).values[0]
            np.testing.assert_allclose(saved, predicted.clip(0), atol=1e-3)


def test_a_users_method_is_ranked_printed_and_reported(tmp_path):
    register_method("my.fit", Linear)(fit_pseudo_inverse)
    results = grid(config(methods="my.fit,pca,polynomial,kernel"), tmp_path, PAIRS)
    assert "chosen: my.fit" in format_results(results)
    assert "<th>my.fit</th>" in report(tmp_path).page.read_text("utf-8")
    assert (tmp_path / "models/30-a/my.fit/model.json").exists()


def test_a_method_whose_code_changed_is_not_mixed_with_its_old_models(tmp_path):
    def broken(examples):
        raise ZeroDivisionError

    register_method("mine", Linear)(broken)
    with pytest.raises(ZeroDivisionError):
        grid(config(methods="mine"), tmp_path, PAIRS)
    # It has fitted nothing, so it may be mended.
    register_method("mine", Linear)(fit_pca)
    grid(config(methods="mine"), tmp_path, PAIRS)
    register_method("mine", Linear)(fit_wiener)
    for repeats in "34":
        with pytest.raises(InputError, match="mine, whose code has changed"):
            grid(config(methods="mine", repeats=repeats), tmp_path, PAIRS)
    assert len(grid(config(methods="mine"), tmp_path, PAIRS, overwrite=True)) == 3


@pytest.mark.parametrize("name", ["../up", "..", "a b", "lm-12", "Kernel", "Wiener"])
def test_a_name_must_have_a_folder_of_its_own(name):
    register_method(name, Linear)(fit_pca)
    settings = config()
    settings.methods = ("wiener", name)
    with pytest.raises(InputError, match="folder"):
        plan_grid(settings, PAIRS)


@pytest.mark.parametrize("sizes", ["30", "20,22,24,26,28,30,32"])
def test_the_hint_names_the_model_chosen_on_validation(sizes, tmp_path):
    results = grid(config(methods="pca,polynomial,kernel", learning_sizes=sizes), tmp_path, PAIRS)
    means = results.groupby(["learning_size", "method", "degree"]).mse_validation.mean()
    size, method, degree = means.idxmin()
    name = f"{method}-{degree}" if degree else method
    hint = f"chosen on validation is models/{size}-a/{name}\nThe workdir itself, as --model"
    assert hint in format_results(results)
    assert "none is chosen" in format_results(results[results.method == "kernel"])


def test_cameras_of_any_number_of_channels(tmp_path, rng):
    values = rng.uniform(0.1, 0.9, (80, 7))
    readings = {"mono": values[:, :1] ** 0.5, "six": values[:, 1:]}
    pairs = Pairs(Spectra(values, WAVELENGTHS, ("",) * 80), readings)
    settings = config(methods="lm,scg,polynomial,kernel,pca", hidden="(8,),", repeats="1")
    settings.cameras = ("mono", "mono+six")
    results = grid(settings, tmp_path, pairs)
    networks = results[results.method == "lm"]
    assert networks.coefficients.tolist() == [(n + 1) * 8 + 9 * 7 for n in (1, 7)]
    errors = results.groupby(["cameras", "method"]).mse_independent.min()
    assert (errors["mono+six"] < 0.5 * errors["mono"]).all()
    assert results.groupby("cameras").degree.max().tolist() == [3, 1]
    assert not report(tmp_path).notices
