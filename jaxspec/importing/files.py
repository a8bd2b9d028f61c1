"""The tensors of a PyTorch or safetensors file, read without running any of its code."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import safetensors

from jaxspec.errors import InputError, refuse_all, wrap_read_errors

TORCH_SUFFIXES = (".pth", ".pt", ".pkl")

# Where training scripts keep the weights, beside the optimizer's state and the like.
_STATE_KEYS = ("state_dict", "model_state_dict", "model", "params")
# DataParallel and torch.compile put these before every name.
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")
# Shared weights are stored once and listed several times, and a zip may have been compressed.
_MOST_EXPANSION = 8
# A file from before PyTorch 1.6 starts with this number, pickled.
_LEGACY_START = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)
_SAFETENSORS_TYPES = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": jnp.bfloat16,
    "I64": np.int64,
    "I32": np.int32,
}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """Return a checkpoint's tensors in its order, by their names without a wrapper's prefix.

    Floating-point tensors come as float32, and integer ones keep their type.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    suffix = path.suffix.lower()
    if suffix == ".safetensors":
        stored = _read_safetensors(path)
    elif suffix in TORCH_SUFFIXES:
        stored = _read_torch(path)
    else:
        raise InputError(f"{path} must end in {', '.join(TORCH_SUFFIXES)} or .safetensors")
    if not stored:
        raise InputError(f"{path} is not a checkpoint: it holds no tensors")

    tensors: dict[str, np.ndarray] = {}
    for stored_name, values in stored.items():
        name = _WRAPPERS.sub("", stored_name)
        if name in tensors:
            raise InputError(f"{path} holds {name} twice, under different prefixes")
        with np.errstate(over="ignore"):
            is_integer = np.issubdtype(values.dtype, np.integer)
            tensors[name] = values if is_integer else values.astype(np.float32, copy=False)
    not_finite = [name for name, values in tensors.items() if not np.isfinite(values).all()]
    if not_finite:
        refuse_all([f"{path} has weights that are not finite, in:", *not_finite])
    return tensors


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    # The library's own NumPy reader has no bfloat16.
    with wrap_read_errors(path, "a safetensors file"):
        entries = dict(safetensors.deserialize(path.read_bytes()))
        tensors = {}
        for name in sorted(entries):
            entry = entries[name]
            if entry["dtype"] not in _SAFETENSORS_TYPES:
                raise InputError(f"{path}: {name} is of the unsupported type {entry['dtype']}")
            values = np.frombuffer(entry["data"], _SAFETENSORS_TYPES[entry["dtype"]])
            tensors[name] = values.reshape(entry["shape"])
    return tensors


def _read_torch(path: Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ImportError:
        raise InputError(
            f"{path} needs the torch extra: run pip install '.[torch]' in jaxspec's source folder, "
            "or pip install torch anywhere; or give the weights as a .safetensors file"
        ) from None

    with wrap_read_errors(path, "a PyTorch checkpoint"), warnings.catch_warnings():
        # Its warnings are advice on calling it, which is of no use to our caller.
        warnings.simplefilter("ignore")
        if zipfile.is_zipfile(path):
            _check_archive(path)
        try:
            contents = torch.load(path, weights_only=True, map_location="cpu")
        except pickle.UnpicklingError as error:
            raise _unpickling_refusal(path, str(error)) from None

        state = _state_dict(path, contents)
        others = [str(name) for name, value in state.items() if not torch.is_tensor(value)]
        if others:
            refuse_all([f"{path} is not a checkpoint: these entries are not tensors:", *others])
        # A view with a stride of 0 can have any shape.
        _check_bytes(path, sum(tensor.numel() * tensor.element_size() for tensor in state.values()))
        tensors = {}
        for name, tensor in state.items():
            if tensor.is_complex() or tensor.is_quantized or tensor.dtype == torch.bool:
                raise InputError(f"{path}: {name} is of the unsupported type {tensor.dtype}")
            widened = tensor.float() if tensor.is_floating_point() else tensor
            tensors[str(name)] = widened.detach().numpy()
    return tensors


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        _check_bytes(path, sum(entry.file_size for entry in entries))
        if any(entry.filename.endswith("/constants.pkl") for entry in entries):
            raise _needs_code(path, "is a TorchScript program")
        # PyTorch writes checksums, unless it is told to leave them 0, but does not read them.
        if any(entry.CRC for entry in entries) and (damaged := archive.testzip()):
            raise InputError(f"{path} is damaged: {damaged} does not match its checksum")


def _unpickling_refusal(path: Path, reason: str) -> InputError:
    """Say why the weights-only reader gave up. Its own message is mostly about turning it off."""
    if wanted := re.search(r"GLOBAL (\S+)", reason):
        return _needs_code(path, f"can be read only by running {wanted[1]}")
    with path.open("rb") as file:
        is_legacy = file.read(len(_LEGACY_START)) == _LEGACY_START
    if is_legacy and "zipfile format" in reason:
        return InputError(
            f"{path} is in the format from before PyTorch 1.6, which this PyTorch reads only by "
            "running the file's code, and jaxspec never does that. If you trust the file, save it "
            f"anew in Python: torch.save(torch.load({str(path)!r}, map_location='cpu', "
            "weights_only=False), 'weights.pth')"
        )
    return InputError(f"{path} is damaged or cut short, or is not a PyTorch checkpoint")


def _state_dict(path: Path, contents: object) -> Mapping[Any, Any]:
    if not isinstance(contents, Mapping):
        raise InputError(
            f"{path} is not a checkpoint: it holds a {type(contents).__name__}, not a state dict"
        )
    for key in _STATE_KEYS:
        if isinstance(contents.get(key), Mapping):
            return contents[key]
    return contents


def _check_bytes(path: Path, claimed: int) -> None:
    size = path.stat().st_size
    if claimed > _MOST_EXPANSION * size:
        raise InputError(f"{path} is damaged: it claims {claimed:,} bytes of data in {size:,}")


def _needs_code(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path} {reason}, and jaxspec never runs a file's code. If you trust the file, load it in "
        "PyTorch and save the weights alone: torch.save(model.state_dict(), 'weights.pth')"
    )
