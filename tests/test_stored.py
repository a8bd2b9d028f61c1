"""Folders that a release wrote, from synthetic data. Never write them again: migrate them."""

import hashlib
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from flax import nnx

from jaxspec import api
from jaxspec.networks.build import build_network
from tests.builders import TINY

pytestmark = pytest.mark.core

STORED = Path(__file__).parent / "stored/format_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.mark.parametrize("model", EXPECTED["cubes"])
def test_a_stored_model_gives_what_it_gave(model, stored):
    cube = api.reconstruct(np.uint8(EXPECTED["picture"]), stored / model, "native")
    np.testing.assert_allclose(cube.values, EXPECTED["cubes"][model], rtol=1e-3, atol=1e-5)


def test_a_stored_run_resumes(stored):
    def logged_metrics():
        return (stored / "network/metrics.jsonl").read_text()

    before, config = logged_metrics(), api.load_config("configs/drnda.py:small", TINY)
    assert api.train(config, stored / "network", stored / "scenes").best_step > 20
    assert logged_metrics().startswith(before)


def test_a_stored_grid_is_reported(stored):
    chosen = api.report(stored / "grid").tables["chosen"]
    assert set(chosen.method) == {"lm", "polynomial"}


@pytest.mark.parametrize("version", ["format_1_more", "format_2"])
def test_every_kind_of_model_predicts_as_it_did_and_resumes(version, tmp_path):
    stored = shutil.copytree(STORED.with_name(version), tmp_path / version)
    expected = json.loads((stored / "expected.json").read_text())
    configs = {name: api.load_config(*given) for name, given in expected["runs"].items()}
    for model, values in expected["cubes"].items():
        cube = api.reconstruct(np.uint8(expected["picture"]), stored / model, "native")
        np.testing.assert_allclose(cube.values, values, rtol=1e-3, atol=1e-5, err_msg=model)
    # These were stopped half-way. The expected errors are those of unbroken runs.
    for name, config in configs.items():
        error = api.train(config, stored / name, STORED / "scenes").valid_mrae
        assert error == pytest.approx(expected["resumed"][name], rel=1e-2), name
    before = pd.read_parquet(stored / "grid/results.parquet")
    for repeats in (2, 3):
        config = api.load_config("configs/munsell.py", expected["grid"] | {"repeats": repeats})
        after = api.grid(config, stored / "grid", stored / "pairs.csv").query("method == 'lm'")
        assert (len(after), list(after.seconds[:2])) == (repeats, list(before.seconds[:2]))


@pytest.mark.parametrize("name", EXPECTED["layouts"])
def test_weights_keep_the_names_and_shapes_that_checkpoints_have(name):
    network = build_network(
        api.load_config(f"configs/{name}.py:small").to_dict(), 3, 7, nnx.Rngs(0)
    )
    shapes = json.dumps(
        jax.tree.map(np.shape, nnx.to_pure_dict(nnx.state(network))), sort_keys=True
    )
    assert hashlib.sha256(shapes.encode()).hexdigest().startswith(EXPECTED["layouts"][name])
