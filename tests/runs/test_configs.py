from pathlib import Path

import pytest

from jaxspec.errors import InputError
from jaxspec.runs.configs import load_config, load_named_config
from jaxspec.training.config import checked_config


@pytest.mark.parametrize(
    ("spec", "has_data", "workdir"),
    [
        ("configs/drnda.py", False, "runs/drnda-demo"),
        ("configs/drnda.py", True, "runs/drnda-paper"),
        ("configs/drnda.py:small", True, "runs/drnda-small"),
        ("configs/munsell.py", True, "runs/munsell-default"),
    ],
)
def test_variants_from_any_folder(spec, has_data, workdir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_named_config(spec, {}, has_data).default_workdir == Path(workdir)


@pytest.mark.parametrize("variant", ["paper", "small", "demo"])
def test_every_variant_is_valid_and_has_every_part(variant):
    config = load_config(f"configs/drnda.py:{variant}")
    checked_config(config)
    assert all(config.network.values())


@pytest.mark.parametrize(
    ("file", "key", "text", "value"),
    [
        ("drnda", "steps", "1e3", 1000),
        ("drnda", "data.white", "4095", 4095.0),
        ("drnda", "network.ca", "false", False),
        ("drnda", "head.name", "none", "none"),
        ("munsell", "hidden", "((6,),(6,12))", ((6,), (6, 12))),
        ("munsell", "learning_percents", "15", (15,)),
        ("munsell", "cameras", "a,a+b", ("a", "a+b")),
    ],
)
def test_overrides(file, key, text, value):
    assert load_config(f"configs/{file}.py", {key: text})[key] == value


@pytest.mark.parametrize(
    ("spec", "overrides", "message"),
    [
        ("configs/drnda.py", {"learning_rate": "1"}, "did you mean optimizer.learning_rate"),
        ("configs/drnda.py", {"steps": "1.5"}, "whole number"),
        ("configs/drnda.py", {"batch_size": "0"}, "batch_size must be at least 1"),
        ("configs/drnda.py", {"head.name": "rate"}, "one of none, ratio"),
        ("configs/drnda.py", {"data.wavelengths": "400,700"}, "first, last, step"),
        ("configs/drnda.py:tiny", {}, "any of paper, small, demo"),
        ("configs/missing.py", {}, "no config"),
        ("configs/munsell.py", {}, "not for train"),
    ],
)
def test_mistakes_are_named(spec, overrides, message):
    with pytest.raises(InputError, match=message):
        checked_config(load_config(spec, overrides))
