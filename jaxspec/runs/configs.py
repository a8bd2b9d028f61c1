"""Config files, their variants, and overrides of their keys."""

import ast
import difflib
import runpy
import textwrap
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jaxspec.errors import InputError

_PACKAGE = Path(__file__).parent.parent
# A wheel has the configs inside the package, a checkout beside it.
_SHIPPED = (_PACKAGE / "configs", _PACKAGE.parent / "configs")
_KINDS = {bool: "True or False", int: "a whole number", float: "a number", tuple: "a tuple"}


@dataclass(frozen=True)
class NamedConfig:
    """A config, with the file and the variant that gave it."""

    name: str
    variant: str
    config: ConfigDict

    @property
    def default_workdir(self) -> Path:
        """``runs/NAME-VARIANT``."""
        return Path("runs") / f"{self.name}-{self.variant}"


def load_config(
    spec: str | Path, overrides: Mapping[str, object] | None = None, has_data: bool = False
) -> ConfigDict:
    """Run the Python file in ``FILE[:VARIANT]`` and return its ``get_config(variant)``.

    Without a variant, the file's ``default_variant(has_data)`` names it, or else it is ``default``.
    ``overrides`` maps dotted keys to values, or to their text as on a command line.
    """
    texts = {key: str(value) for key, value in (overrides or {}).items()}
    return load_named_config(str(spec), texts, has_data).config


def load_named_config(spec: str, overrides: Mapping[str, str], has_data: bool) -> NamedConfig:
    """Do as `load_config`, and keep the names."""
    file, colon, variant = spec.rpartition(".py:")
    path = _locate(Path(file + ".py" if colon else spec))
    with _explained(path):
        module = runpy.run_path(str(path))
    if "get_config" not in module:
        raise InputError(f"{path} is not a config: it does not define get_config(variant)")
    if not (colon and variant):
        variant = module["default_variant"](has_data) if "default_variant" in module else "default"
    if variant not in module.get("VARIANTS", [variant]):
        raise InputError(
            f"{path} has no variant {variant!r}; choose {', '.join(module['VARIANTS'])}"
        )
    with _explained(path):
        config = module["get_config"](variant)
    if not isinstance(config, ConfigDict):
        raise InputError(f"{path}: get_config must return a ConfigDict")
    return NamedConfig(path.stem, variant, override(config, overrides))


def shipped_config(name: str) -> ConfigDict:
    """Return the default variant of a config that comes with jaxspec, whatever the folder holds."""
    folder = next(folder for folder in _SHIPPED if (folder / name).is_file())
    return load_config(folder / name)


def override(config: ConfigDict, overrides: Mapping[str, str]) -> ConfigDict:
    """Lock a config and set its dotted keys to values as typed on a command line."""
    for key, text in overrides.items():
        _override(config.lock(), key, text)
    return config.lock()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Report a slip in a config's code by its line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 200)
        raise InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {cause}") from error


def _locate(path: Path) -> Path:
    shipped = [folder / path.name for folder in _SHIPPED] if path.parent == Path("configs") else []
    for candidate in [path, *shipped]:
        if candidate.is_file() and candidate.suffix == ".py":
            return candidate
    raise InputError(f"there is no config {path}; --config takes FILE.py or FILE.py:VARIANT")


def _override(config: ConfigDict, key: str, text: str) -> None:
    kinds = dict(_leaves(config))
    if key not in kinds:
        close = [name for name in kinds if key in name.split(".")]
        close = close or difflib.get_close_matches(key, kinds, n=1)
        hint = f"did you mean {' or '.join(close)}?" if close else f"it has {', '.join(config)}"
        raise InputError(f"--config.{key}: the config has no such key; {hint}")
    value = _parse(text, kinds[key])
    if type(value) is not kinds[key]:
        raise InputError(
            f"--config.{key} takes {_KINDS.get(kinds[key], 'another type')}, not {text!r}"
        )
    config.update_from_flattened_dict({key: value})


def _leaves(config: ConfigDict, prefix: str = "") -> Iterator[tuple[str, type]]:
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, config.get_type(key)


def _parse(text: str, kind: type) -> Any:
    if kind is str:
        return text
    try:
        value = ast.literal_eval(text.capitalize() if kind is bool else text)
    except (ValueError, SyntaxError):
        # Names need no quotes, as in --config.methods=lm,polynomial.
        names = tuple(name.strip() for name in text.strip("()[]").split(",") if name.strip())
        return names if kind is tuple else None
    if kind is tuple:
        return tuple(value) if isinstance(value, tuple | list) else (value,)
    if type(value) in (int, float) and (kind is float or (kind is int and value % 1 == 0)):
        return kind(value)
    return value
