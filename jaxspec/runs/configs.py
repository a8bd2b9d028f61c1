"""Config files, their variants, and overrides of their keys."""

import ast
import difflib
import runpy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Any

from ml_collections import ConfigDict

from jaxspec.errors import InputError
from jaxspec.runs import part_settings
from jaxspec.runs.user_code import running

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
    """Run a config's file, which may import those beside it.

    Args:
        spec: ``FILE.py`` or ``FILE.py:VARIANT``. Those in ``configs/`` are found from any folder.
        overrides: Values by dotted key, or their text as on a command line.
        has_data: Without a variant, take the one that ``--data`` would. The file's
            ``default_variant(has_data)`` names it, or else it is ``default``.

    Returns:
        Its ``get_config(variant)``, locked so that a mistyped key is refused.

    Example:
        >>> api.load_config("configs/drnda.py:small", {"network.ddsa": False}).network.channels
        16
    """
    texts = {key: str(value) for key, value in (overrides or {}).items()}
    return load_named_config(str(spec), texts, has_data).config


def load_named_config(spec: str, overrides: Mapping[str, str], has_data: bool) -> NamedConfig:
    """Do as `load_config`, and keep the names."""
    file, colon, variant = spec.rpartition(".py:")
    path = _locate(Path(file + ".py" if colon else spec))
    with running(path):
        variant, config = _run(path, variant if colon else "", has_data)
    return NamedConfig(path.stem, variant, override(config, overrides))


def _run(path: Path, variant: str, has_data: bool) -> tuple[str, ConfigDict]:
    module = runpy.run_path(str(path))
    if "get_config" not in module:
        raise InputError(f"{path} is not a config: it does not define get_config(variant)")
    if not variant:
        variant = module["default_variant"](has_data) if "default_variant" in module else "default"
    if variant not in module.get("VARIANTS", [variant]):
        raise InputError(
            f"{path} has no variant {variant!r}; choose {', '.join(module['VARIANTS'])}"
        )
    config = module["get_config"](variant)
    if not isinstance(config, ConfigDict):
        raise InputError(f"{path}: get_config must return a ConfigDict")
    return variant, config


def shipped_config(spec: str) -> ConfigDict:
    """Return ``FILE.py[:VARIANT]`` as it comes with jaxspec, whatever the current folder holds."""
    folder = next(folder for folder in _SHIPPED if (folder / spec.partition(":")[0]).is_file())
    return load_config(folder / spec)


def override(config: ConfigDict, overrides: Mapping[str, str]) -> ConfigDict:
    """Lock a config and set its dotted keys to values as typed on a command line."""
    known = dict(_leaves(config))
    # Known keys first, since one may name the part to which the others belong.
    for key in sorted(overrides, key=lambda key: key not in known):
        if key not in known:
            part_settings.add_defaults(config)
            part_settings.add_open_setting(config, key)
        _override(config.lock(), key, overrides[key])
    return config.lock()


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
    if kinds[key] is NoneType:  # A part's default of None says nothing of the type.
        value = text if value is None and text != "None" else value
    elif type(value) is not kinds[key]:
        raise InputError(
            f"--config.{key} takes {_KINDS.get(kinds[key], 'another type')}, not {text!r}"
        )
    try:
        config.update_from_flattened_dict({key: value})
    except (ValueError, TypeError):  # A mapping becomes a section of the config.
        raise InputError(
            f"--config.{key}: the names in {text} must be text, without dots"
        ) from None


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
