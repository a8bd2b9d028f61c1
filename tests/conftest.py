import os
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings

from jaxspec import registry
from jaxspec.cli.main import main
from jaxspec.runs.configs import load_config
from tests import photographs as simulated
from tests.builders import TINY, write_scenes

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_num_cpu_devices", 2)
if jax.default_backend() != "cpu":
    # The references are exact, and a GPU's default keeps 10 bits of a float32.
    jax.config.update("jax_default_matmul_precision", "highest")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps tests out of the user's cache, and lets them share compiled programs."""
    cache = tmp_path_factory.mktemp("cache")
    jax.config.update("jax_compilation_cache_dir", str(cache / "compiled"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXSPEC_CACHE", str(cache))
        yield


@pytest.fixture(autouse=True)
def private_registries():
    """Forgets the parts that a test registers."""
    yield
    for one in vars(registry).values():
        if isinstance(one, registry.Registry):
            one._entries = {name: entry for name, entry in one._entries.items() if entry.built_in}


@pytest.fixture(scope="session")
def real_data():
    if "JAXSPEC_TEST_DATA" not in os.environ:
        pytest.skip("JAXSPEC_TEST_DATA is not set")
    return Path(os.environ["JAXSPEC_TEST_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def scene_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    for seed, (split, count) in enumerate({"train": 3, "valid": 1, "test": 2}.items()):
        write_scenes(root / split, count, seed)
    return root


@pytest.fixture(scope="session")
def trained(tmp_path_factory, scene_folder):
    """The workdir of a finished run. Copy it before changing it."""
    from jaxspec.workflows.train import train

    workdir = tmp_path_factory.mktemp("trained")
    train(load_config("configs/drnda.py:small", TINY), workdir, scene_folder)
    return workdir


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, scene_folder):
    """The workdir of a per-pixel polynomial of the same scenes."""
    from jaxspec.workflows.train import train

    workdir = tmp_path_factory.mktemp("fitted")
    train(load_config("configs/polynomial.py", {"batch_size": "500"}), workdir, scene_folder)
    return workdir


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main([str(word) for word in words]), *capsys.readouterr())


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """A folder of simulated photographs, with a calibration in ``model``. Do not change it."""
    from jaxspec.capture.plan import Plan, Shot
    from jaxspec.workflows.calibrate import calibrate

    folder = tmp_path_factory.mktemp("studio")
    charts = {"chart": simulated.classic(), "second": simulated.other_chart()}
    for name, spectra in charts.items():
        simulated.save_spectra(folder / f"{name}.csv", spectra)
    scenes = {name: simulated.chart_scene(spectra) for name, spectra in charts.items()}
    for name, scene in (scenes | {"painting": simulated.painting()}).items():
        simulated.save_photo(folder / f"{name}.jpg", simulated.photograph(scene), "One", 0.01)
    calibrate(Plan([Shot.of(folder / "chart.jpg", folder / "chart.csv")]), folder / "model")
    return folder
