import shutil
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import pytest

from jaxspec import api
from jaxspec.errors import InputError
from jaxspec.evaluation.comparison import holm, paired_tests
from tests.builders import write_scenes
from tests.workflows.test_score import save_guesses

ODD_NAME = "=50%_a&b{[#]}"


def train(workdir, data, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    config = api.load_config("configs/polynomial.py", {"batch_size": 300, **changes})
    return api.train(config, workdir, data)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    root = tmp_path_factory.mktemp("compared")
    for seed, (split, count) in enumerate({"train": 2, "valid": 1, "test": 7}.items()):
        write_scenes(root / "data" / split, count, seed)
    errors = [train(root / f"runs/s{x}", root / "data", seed=x).valid_mrae for x in (0, 1)]
    train(root / "runs/line", root / "data", network__degree=1)
    cubes = save_guesses(root / ODD_NAME, root / "data/test", lambda x: 1.001 * x)
    return api.report([root / "runs", cubes], root / "paper.html", data=root / "data"), errors


def test_rows_name_the_network_and_what_differs(compared):
    written, errors = compared
    table = written.tables["models"]
    names = ["polynomial degree=1", "polynomial degree=3", "polynomial+ degree=3"]
    assert list(table.index) == [*names, "affine baseline", f"{ODD_NAME} (saved cubes)"]
    assert table.valid_mrae[names[1]] == pytest.approx(np.mean(errors))
    assert list(table.latency_ms > 0) == [True] * 4 + [False]
    baseline = api.evaluate(
        written.page.parent / "runs/line", written.page.parent / "data"
    ).baseline
    assert table.rmse["affine baseline"] == pytest.approx(baseline.mean["rmse"])


def test_the_csv_files_hold_the_tables_with_names_as_text(compared):
    written, _ = compared
    models = pd.read_csv(written.tables_folder / "models.csv")
    assert list(models.mrae) == pytest.approx(list(written.tables["models"].mrae), 1e-12)
    assert models.model.iloc[-1] == f"'{ODD_NAME} (saved cubes)"
    scenes = pd.read_csv(written.tables_folder / "scenes.csv")
    assert list(scenes.groupby("model", sort=False).sam.mean()) == pytest.approx(list(models.sam))
    # The cubes win on all 7 scenes, which 2 of 2^7 sets of signs would do, and there are 10 pairs.
    assert list(models.mrae_p[:-1]) == pytest.approx([10 * 2 / 2**7] * 4)
    assert np.isnan(models.mrae_p.iloc[-1])
    with pytest.raises(InputError, match="--overwrite"):
        api.report(
            written.page.parent / "runs",
            written.page.with_suffix(".htm"),
            data=written.page.parent / "data",
        )


def test_the_latex_table_escapes_names_and_marks_the_best(compared, tmp_path):
    latex = (compared[0].tables_folder / "models.tex").read_text()
    (row,) = (line for line in latex.splitlines() if line.startswith("="))
    assert row.startswith(r"=50\%\_a\&b\{{[}\#{]}\} (saved cubes) & 1 & - & ")
    assert r"\textbf{0.0010}" in row
    assert r" $\pm$ " in latex
    if shutil.which("pdflatex"):
        start = r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}"
        (tmp_path / "paper.tex").write_text(f"{start}\n{latex}\\end{{document}}")
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def test_the_paired_test_is_the_exact_signed_rank_test(rng):
    differences = rng.normal(0.5, 1, 9)
    metrics = ("mrae", "rmse", "psnr", "sam", "ssim")
    zeros = pd.DataFrame(0.0, range(9), metrics)
    tests = paired_tests({"a": zeros.add(differences, axis=0), "b": zeros, "same": zeros})
    ranks = 1 + np.abs(differences).argsort().argsort()
    sums = np.array(list(product((-1, 1), repeat=9))) @ ranks
    expected = np.mean(np.abs(sums) >= abs(np.sign(differences) @ ranks))
    assert list(tests.p[:3]) == pytest.approx([expected, expected, 1])
    assert tests.lower[0] == np.sum(differences < 0)
    assert list(holm(np.array([0.04, 0.01, 0.03, 0.9]))) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_many_differences_are_cut_to_those_that_tell_rows_apart(scene_folder, tmp_path):
    train(tmp_path / "a", scene_folder)
    train(tmp_path / "b", scene_folder, network__degree=2, steps=2, loss_floor=0.01, flips=True)
    shutil.copytree(tmp_path / "a", tmp_path / "c")
    table = api.report(tmp_path, data=scene_folder).tables["models"]
    names = ["polynomial degree=3 (a)", "polynomial degree=2", "polynomial degree=3 (c)"]
    assert list(table.index[:3]) == names
    assert table.settings[names[1]] == "network.degree=2 flips=True loss_floor=0.01 steps=2"
