"""Names for networks, losses and the other parts. The built-in ones enter as a user's do."""

import difflib
import inspect
import logging
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from jaxspec.errors import InputError
from jaxspec.source_hash import is_own_file, source_hash

ENTRY_POINT_GROUP = "jaxspec.plugins"

Part = TypeVar("Part", bound=Callable[..., Any])

_PACKAGE = Path(__file__).resolve().parent

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A registered class or function."""

    name: str
    value: Any
    options: Mapping[str, Any]
    """The keyword arguments of its ``register_`` function."""
    origin: Path | None
    """The file that registered it; None for a notebook or a prompt."""
    source_hash: str | None
    """Of its code, comments and layout aside, if that can be read."""

    @property
    def built_in(self) -> bool:
        """Whether it is part of jaxspec."""
        return self.origin is not None and self.origin.is_relative_to(_PACKAGE)

    def provenance(self) -> dict[str, str | None]:
        """Return what a model folder records of it. That is no code, and no path."""
        # An installed package is imported by its name, so its file would be a poor hint.
        file = self.origin.name if self.origin and is_own_file(self.origin) else None
        return {"name": self.name, "file": file, "source_hash": self.source_hash}

    def keywords(self, positional: int) -> dict[str, inspect.Parameter]:
        """Return the parameters that it takes by name, after its ``positional`` first ones."""
        parameters = list(self._parameters().values())[positional:]
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return {parameter.name: parameter for parameter in parameters if parameter.kind in named}

    @property
    def takes_any_keyword(self) -> bool:
        """Whether it has ``**settings``."""
        kinds = {parameter.kind for parameter in self._parameters().values()}
        return inspect.Parameter.VAR_KEYWORD in kinds

    def select(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of some optional arguments that it names."""
        names = self._parameters()
        return {key: value for key, value in offered.items() if key in names}

    def check_prediction_comes_first(self) -> None:
        """Refuse the order of Keras and scikit-learn, which would be called the wrong way round."""
        first, second = [*self._parameters(), "", ""][:2]
        is_truth = re.search(r"(^|_)(true|truths?|targets?|labels?|gt|ref|references?)($|_)", first)
        if is_truth or re.search(r"(^|_)(pred[a-z]*|outputs?|y?hat)($|_)", second):
            raise InputError(
                f"{self.name} takes ({first}, {second}), but is given the prediction first and the "
                "truth second; exchange the two"
            )

    def _parameters(self) -> dict[str, inspect.Parameter]:
        if not inspect.isclass(self.value):
            return dict(inspect.signature(self.value).parameters)
        # Flax's metaclass hides the constructor's signature.
        _self, *parameters = inspect.signature(self.value.__init__).parameters.values()
        return {parameter.name: parameter for parameter in parameters}


class Registry:
    """The parts of one kind, by name. A part that ``compares`` takes ``(prediction, truth)``."""

    def __init__(self, kind: str, compares: bool = False) -> None:
        self.kind, self._compares = kind, compares
        self._entries: dict[str, Entry] = {}

    def register(self, name: str, **options: Any) -> Callable[[Part], Part]:
        """Return a decorator. Only the file that took a name may register it again."""
        if not isinstance(name, str) or not name:
            raise InputError(f'a {self.kind} needs a name: write @api.register_...("NAME")')

        def decorate(value: Part) -> Part:
            caller = _registering_module()
            origin = Path(caller["__file__"]).resolve() if "__file__" in caller else None
            package = caller.get("__name__", "").partition(".")[0]
            entry = Entry(name, value, options, origin, source_hash(value, package))
            if self._compares:
                entry.check_prediction_comes_first()
            taken = self._entries.get(name)
            if taken and taken.origin != entry.origin:
                owner = "jaxspec" if taken.built_in else taken.origin or "this program"
                raise InputError(f"{owner} has a {self.kind} called {name!r}; choose another name")
            self._entries[name] = entry
            return value

        return decorate

    def __contains__(self, name: str) -> bool:
        if name not in self._entries:
            load_plugins()
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        """Yield every name, the built-in ones first."""
        load_plugins()
        return iter(sorted(self._entries, key=lambda name: not self._entries[name].built_in))

    def __getitem__(self, name: str) -> Entry:
        self.require(name)
        return self._entries[name]

    def require(self, name: str, also: Sequence[str] = ()) -> None:
        """Refuse a name that is not registered. The message offers those in ``also`` too."""
        if name in self:
            return
        names = [*also, *self]
        close = difflib.get_close_matches(str(name), names, n=1)
        choices = f"did you mean {close[0]}?" if close else f"choose {', '.join(names)}."
        raise InputError(
            f"no {self.kind} is called {name!r}; {choices} For one of your own, pass --import "
            "FILE_OR_MODULE with the code that registers it"
        )

    def recorded(self, name: str, provenance: Mapping[str, Any] | None) -> Entry:
        """Return the part that a model folder names, or say which code is missing."""
        if name not in self:
            file = (provenance or {}).get("file") or "FILE_OR_MODULE"
            raise InputError(
                f"the model needs the {self.kind} {name!r}, which is not registered; pass --import "
                f"{file} with the code that registers it, or in Python import that first"
            )
        return self[name]

    def has_changed(self, provenance: Mapping[str, Any] | None) -> bool:
        """Say whether a part's code is no longer that which a model folder recorded."""
        if provenance is None:
            return False
        return self[provenance["name"]].source_hash != provenance["source_hash"]


NETWORKS = Registry("network")
LOSSES = Registry("loss", compares=True)
METRICS = Registry("metric", compares=True)
OPTIMIZERS = Registry("optimizer")
METHODS = Registry("calibration method")
DATASETS = Registry("data set")


@cache
def _plugins() -> list[Any]:
    return list(entry_points(group=ENTRY_POINT_GROUP))


def load_plugins() -> None:
    """Import, once, the modules that installed packages name as entry points."""
    while _plugins():
        plugin = _plugins().pop(0)
        try:
            plugin.load()
        except Exception as error:  # Its names are then unknown, but all others still work.
            logger.warning(
                "the plugin %s (%s) failed to load: %s", plugin.name, plugin.value, error
            )


def _registering_module() -> dict[str, Any]:
    """Return the globals of the code that applies the decorator."""
    # A run-time type checker puts frames of its own between.
    scopes = (frame.f_globals for frame, _ in traceback.walk_stack(inspect.currentframe()))
    between = (__name__, "jaxtyping", "beartype")
    return next(one for one in scopes if not one.get("__name__", "").startswith(between))
