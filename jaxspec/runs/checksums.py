"""Checksums: of a record, and of a folder's files as ``sha256sum`` writes and checks them."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

_FILE = "SHA256SUMS"


def write_checksums(folder: Path) -> None:
    """List the hash of every file in a folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    lines = [f"{sha256(path)}  {path.relative_to(folder).as_posix()}\n" for path in files]
    (folder / _FILE).write_bytes("".join(lines).encode())


def has_checksums(folder: Path) -> bool:
    """Say whether `write_checksums` was there."""
    return (folder / _FILE).is_file()


def is_unchanged(folder: Path, parts: Collection[str] | None = None) -> bool:
    """Say whether the listed files are as they were. Of subfolders, only ``parts`` may count."""
    if not has_checksums(folder):
        return True
    lines = (folder / _FILE).read_text(encoding="utf-8", errors="replace").splitlines()
    for digest, _, name in (line.partition("  ") for line in lines):
        part, slash, _ = name.partition("/")
        if parts is not None and slash and part not in parts:
            continue
        if not (folder / name).is_file() or sha256(folder / name) != digest:
            return False
    return bool(lines)


def json_sha256(content: Any) -> str:
    """Return a hash of plain values that stays the same when they are saved as JSON and read."""
    return hashlib.sha256(
        json.dumps(json.loads(json.dumps(content)), sort_keys=True).encode()
    ).hexdigest()


def sha256(path: Path) -> str:
    """Return the hash of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
