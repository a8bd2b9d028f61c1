"""The manual's links, and its examples, which are run with fewer steps."""

import doctest
import inspect
import logging
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import save_file

from jaxspec import api, networks
from jaxspec.cli.parser import parse
from tests.builders import write_scenes
from tests.references import state_dicts

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PUBLIC = {name: getattr(module, name) for module in (api, networks) for name in module.__all__}
SHORTER = {
    "train": ["--config.steps=3", "--config.batch_size=2"],
    "grid": ["--config.repeats=2", "--config.hidden=6", "--config.cameras=nikon_5100"],
}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(code):
    lines = code.replace("\\\n", " ").replace("uv run ", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jaxspec ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), (name, anchor)


def test_every_command_in_the_manual_has_flags_that_exist():
    shown = [one for page in PAGES for _, code in blocks(page) for one in commands(code)]
    # A synopsis has brackets, bars or dots.
    literal = [words for words in shown if not re.search(r"[\[|]|\.\.\.", " ".join(words))]
    assert len(literal) > 40
    for words in literal:
        assert parse(words).command == words[0]


@pytest.mark.parametrize(
    "name", ["python", "extending", "tutorial-photographs", "tutorial-training"]
)
def test_a_page_runs_from_top_to_bottom(name, run, studio, tmp_path, monkeypatch):
    for file in (*studio.glob("*.jpg"), *studio.glob("*.csv")):
        shutil.copy(file, tmp_path)
    shutil.copy("painting.jpg", "photo.jpg")
    for folder in ("scenes", "SCENES"):
        write_scenes(tmp_path / folder, 4, size=(20, 20))
    monkeypatch.syspath_prepend(tmp_path)
    for language, code in blocks(ROOT / f"docs/{name}.md"):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, {"__name__": "example"})
        for words in commands(code):
            status, _, errors = run(*words, *SHORTER.get(words[0], []))
            assert status == 0, (words, errors)
    sys.modules.pop("parts", None)


def test_the_tour_runs(capsys):
    runpy.run_path(str(ROOT / "examples/tour.py"))
    page = Path(capsys.readouterr().out.splitlines()[-1].removeprefix("open "))
    assert "six-channels" in page.read_text(encoding="utf-8")
    shutil.rmtree(page.parents[1])


def test_the_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts/write_api_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"]()


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.endswith(("Error", "SMALL"))])
def test_a_public_name_is_explained_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("jaxspec"), "handlers", [])  # The command line's prints.
    if name == "import_checkpoint":
        layers = state_dicts.Layers(np.random.default_rng(0))
        state_dicts.edsr(layers, np.zeros((1, 1, 3)), bands=31, channels=4, blocks=1)
        save_file(layers.state, "edsr.safetensors")
    value, text = PUBLIC[name], inspect.getdoc(PUBLIC[name])
    if not inspect.isclass(value):
        signature = inspect.signature(value)
        assert [one for one in signature.parameters if f"\n    {one}:" not in text] == []
        assert signature.return_annotation is None or "Returns:" in text
    names = {"api": api, "np": np, "jnp": jnp, "nnx": nnx, "Path": Path, "__name__": "example"}
    names |= {one: PUBLIC[one] for one in networks.__all__}
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    result = doctest.DocTestRunner().run(test)
    assert (result.failed, result.attempted > 0) == (0, True)
