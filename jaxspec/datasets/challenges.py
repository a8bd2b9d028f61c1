"""The NTIRE 2018, NTIRE 2020 and ARAD 1K downloads, as they unpack."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from jaxspec.datasets.sources import SceneFiles, below, visible
from jaxspec.errors import InputError, refuse_all
from jaxspec.io.images import SUFFIXES as IMAGE_SUFFIXES

TRACKS = {"clean": "clean", "real_world": "realworld"}
"""Each track's setting, and the ending of its folders."""

_SCENE = re.compile(r"(BGU_HS|ARAD_HS|ARAD_1K)_(\d+)", re.IGNORECASE)
_LAST_ARAD_TRAINING = 900

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Challenge:
    """A challenge's data set."""

    name: str
    prefix: str
    """Of its scenes' names."""
    folders: str
    """A pattern for its folders' names, with the groups ``part`` and ``kind``."""
    white: float | None = None
    faulty: tuple[int, ...] = ()
    """The numbers of scenes that entrants found to be bad."""


_KINDS = "(?P<kind>spectral|clean|realworld)"
CHALLENGES = (
    Challenge("ntire2018", "BGU_HS", rf"ntire2018_(?P<part>train\d?|validate)_{_KINDS}", 4095.0),
    Challenge(
        "ntire2020", "ARAD_HS", rf"ntire2020_(?P<part>train|validation)_{_KINDS}", faulty=(340,)
    ),
    Challenge(
        "arad_1k",
        "ARAD_1K",
        "(?P<part>train|valid)_(?P<kind>spectral|spec|rgb)",
        faulty=(314, 340, 531),
    ),
)


def recognise(root: Path) -> Challenge | None:
    """Return the challenge whose folders ``root`` holds, if any."""
    found = [one for one in CHALLENGES if any(_contents(one, root).values())]
    if len(found) > 1:
        raise InputError(f"{root} holds both {found[0].name} and {found[1].name}; keep them apart")
    return found[0] if found else None


def find_splits(
    challenge: Challenge, root: Path, track: str, simulate: bool
) -> dict[str, list[SceneFiles]]:
    """Return the training scenes and, as ``test``, the official validation scenes.

    ``track`` is one of `TRACKS`, or empty for the only one that is there.
    """
    contents = _contents(challenge, root)
    cubes = contents.pop("spectral", {})
    if not cubes:
        raise InputError(f"{root} has {challenge.name}'s images, but no folder of its cubes")
    kind = "" if simulate else _kind(challenge, root, list(contents), track)
    images = contents.get(kind, {})
    found = challenge.name + {folder: f"_{name}" for name, folder in TRACKS.items()}.get(kind, "")
    if faulty := sorted(name for name in cubes if _number(name) in challenge.faulty):
        logger.info("left out, as known to be faulty: %s", ", ".join(faulty))
    if images:
        unpaired = [name for name in {*cubes} ^ {*images} if _number(name) not in challenge.faulty]
        refuse_all(
            [f"{n} has no {'image' if n in cubes else 'cube'}" for n in sorted(unpaired)],
            f"; add what {root} lacks, or remove what is left over",
        )
    splits = defaultdict(list)
    for name in sorted(set(cubes) - set(faulty)):
        part, cube = cubes[name]
        # MST++ keeps all in Train_Spec, and lists the challenge's own division beside it.
        late = challenge.name == "arad_1k" and _number(name) > _LAST_ARAD_TRAINING
        image = images[name][1] if images else None
        splits["test" if late or part.startswith("valid") else "train"].append(
            SceneFiles(name, cube, image, challenge.white, found)
        )
    if not splits["test"]:
        logger.info("%s lacks the official validation scenes, so there is no test split", root)
    return dict(splits)


def track_setting(track: str) -> str:
    """Return the key of `TRACKS` with which a name such as ``ntire2020_clean`` ends, if any."""
    return next((setting for setting in TRACKS if track.endswith(setting)), "")


def _contents(challenge: Challenge, root: Path) -> dict[str, dict[str, tuple[str, Path]]]:
    """Return, for each kind of folder, each scene's part and file."""
    contents: dict[str, dict[str, tuple[str, Path]]] = defaultdict(dict)
    for folder in visible(root):
        match = re.fullmatch(challenge.folders, folder.name.lower())
        if not match or not folder.is_dir():
            continue
        kind = "spectral" if match["kind"] == "spec" else match["kind"]
        suffixes = (".mat",) if kind == "spectral" else IMAGE_SUFFIXES
        for file in below(folder):
            scene = _SCENE.match(file.name)
            if scene and scene[1].upper() == challenge.prefix and file.suffix.lower() in suffixes:
                _, first = contents[kind].setdefault(scene[0].upper(), (match["part"], file))
                if first != file:
                    raise InputError(f"{first} and {file} are the same scene; remove one")
    return contents


def _kind(challenge: Challenge, root: Path, present: list[str], track: str) -> str:
    """Choose among the kinds of images that are present."""
    if challenge.name == "arad_1k":
        kind = "rgb"
    elif track:
        kind = TRACKS[track]
    elif len(present) > 1:
        raise InputError(
            f"{root} holds both tracks; choose a variant such as {challenge.name}_clean, or set "
            "--config.data.track to clean or real_world"
        )
    else:
        kind = next(iter(present), "")
    if kind not in present:
        raise InputError(
            f"{root} has no images of {f'{challenge.name} {track}'.strip()}; add their folders, "
            "or pass --config.data.simulate=True"
        )
    return kind


def _number(name: str) -> int:
    return int(name.rpartition("_")[2])
