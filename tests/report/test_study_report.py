import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest

from jaxspec.runs.configs import load_config
from jaxspec.spectra.containers import Pairs, Spectra
from jaxspec.workflows.grid import grid
from tests.builders import WAVELENGTHS, smooth_spectra

NAME = "<b>$x$"


@pytest.fixture(scope="module")
def pairs():
    values = smooth_spectra(np.random.default_rng(0), (80,))
    readings = {NAME: values[:, ::3] ** 0.5, "b": values[:, 1::2]}
    return Pairs(Spectra(values, WAVELENGTHS, ("",) * 80), readings, simulated=True)


def run_grid(pairs, workdir, **changes):
    grid(load_config("configs/munsell.py", {"repeats": "3"} | changes), workdir, pairs)


def test_a_whole_report(run, pairs, tmp_path):
    settings = {"hidden": "6,9,(6,9),(9,6)", "learning_percents": "25,30", "scg.max_epochs": "20"}
    run_grid(pairs, "w", methods="scg,polynomial,kernel", **settings)
    status, out, _ = run("report", "w", "--figures", "figures")
    page = (tmp_path / "w/report.html").read_text(encoding="utf-8")
    assert (status, "needs" in out, "needs" in page) == (0, False, False)
    assert len(re.findall(r"^\d\. (supported|contradicted|undecided)", out, re.MULTILINE)) == 5
    assert "readings are simulated" in page
    assert NAME not in page
    figures = dict(re.findall(r'alt="Figure (\d+)" src="data:image/svg\+xml;base64,(.*?)"', page))
    assert list(map(int, figures)) == list(range(4, 13))
    for number, svg in figures.items():
        assert b64decode(svg) == (tmp_path / f"figures/figure-{number}.svg").read_bytes()
        assert "simulated readings" in "".join(ElementTree.fromstring(b64decode(svg)).itertext())
    assert "--overwrite" in run("report", "w", "--figures", "figures")[2]


@pytest.mark.parametrize("method", ["polynomial", "kernel"])
def test_a_report_without_networks_says_what_is_lacking(run, pairs, tmp_path, method):
    run_grid(pairs, "w", methods=method, cameras="b", learning_percents="25")
    status, out, _ = run("report", "w")
    assert (status, out.count("undecided")) == (0, 5)
    assert "<b>Figure 11</b> needs networks" in (tmp_path / "w/report.html").read_text("utf-8")
