import gc
import os
import subprocess
import sys

import numpy as np
import pytest

from jaxspec import api
from jaxspec.errors import InputError
from jaxspec.training.metric_writer import open_metric_writer, read_metrics
from jaxspec.workflows.scene_data import training_splits
from tests.builders import write_scenes

_COMPILE = """
import jax
from jaxspec import api
api.tune_process()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(jax.numpy.sin)(1.0)
"""


def scenes(folder, cache):
    return training_splits(api.load_config("configs/mlp.py").data.to_dict(), folder, cache)["train"]


@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
@pytest.mark.parametrize("pattern", ["*/*.npy", "*/cube.json"])
def test_a_truncated_scene_is_decoded_again(pattern, kept, scene_folder, tmp_path):
    before = scenes(scene_folder, tmp_path)[0].open()[1].values.copy()
    for file in tmp_path.glob(pattern):
        os.truncate(file, int(kept * file.stat().st_size))
    np.testing.assert_array_equal(scenes(scene_folder, tmp_path)[0].open()[1].values, before)


def test_the_cache_keeps_to_its_size_but_spares_what_is_in_use(tmp_path, monkeypatch):
    first, second = (write_scenes(tmp_path / str(seed), 4, seed) for seed in (0, 1))
    (cache := tmp_path / "cache").mkdir()
    (cache / "notes.txt").write_text("mine")
    monkeypatch.setenv("JAXSPEC_CACHE_GB", "0")
    held = scenes(first, cache)
    scenes(second, cache)
    assert len(list(cache.glob("*/cube.npy"))) == 8
    del held
    gc.collect()
    scenes(second, cache)
    assert (len(list(cache.glob("*/cube.npy"))), (cache / "notes.txt").exists()) == (4, True)
    monkeypatch.setenv("JAXSPEC_CACHE_GB", "lots")
    with pytest.raises(InputError, match="JAXSPEC_CACHE_GB must be a number"):
        scenes(second, cache)


def test_a_truncated_program_is_replaced_and_old_ones_are_pruned(tmp_path):
    def compile_once():
        environment = os.environ | {"JAXSPEC_CACHE": str(tmp_path), "JAXSPEC_CACHE_GB": "0.01"}
        words = [sys.executable, "-c", _COMPILE]
        return subprocess.run(words, env=environment, capture_output=True, text=True, check=True)

    compile_once()
    [program] = (tmp_path / "compiled").glob("jit_sin-*")
    os.truncate(program, 20)
    (old := tmp_path / "compiled/jit_old-0-cache").write_bytes(bytes(2_000_000))
    os.utime(old, (0, 0))
    assert "Error" not in compile_once().stderr
    assert (program.stat().st_size > 20, old.exists()) == (True, False)


def test_torn_lines_of_metrics_are_passed_over(tmp_path):
    (tmp_path / "metrics.jsonl").write_bytes(b'{"step": 1}\n{"st\0\xff\n7\n{"step": 2}\n{"step": 3')
    assert read_metrics(tmp_path).step.tolist() == [1, 2]
    with open_metric_writer(tmp_path, 2, synthetic=True) as write:
        write(3, {"loss": 0.5})
    assert read_metrics(tmp_path).step.tolist() == [1, 2, 3]
