"""The arrays of an HDF5 or NetCDF file. NetCDF 4 and MATLAB v7.3 are HDF5 inside."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import netcdf_file

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io.cubes.variables import Variable, attribute_vectors


class _NetCDF3(netcdf_file):
    def _read_gatt_array(self) -> None:
        # SciPy would let an attribute of the file, such as `mode`, replace its own of that name.
        self._attributes.update(self._read_att_array())


@contextmanager
def open_variables(path: Path) -> Iterator[dict[str, Variable]]:
    """List the arrays of real numbers at any depth, which can be loaded inside the block."""
    with path.open("rb") as start:
        magic = start.read(4)
    if magic == b"CDF\x05":
        raise InputError(f"{path} is in the CDF-5 form of NetCDF; convert it by nccopy -k nc4")
    with wrap_read_errors(path, "an HDF5 or NetCDF file"):
        if magic.startswith(b"CDF"):
            with _NetCDF3(path, mmap=True) as classic:
                yield _of_netcdf3(classic)
        else:
            with h5py.File(path) as file:
                yield variables_of(file)


def variables_of(file: h5py.File) -> dict[str, Variable]:
    """List the arrays of an open file, but none whose values lie in other files."""
    found = attribute_vectors("", _attributes(file))

    def add(name: str, one: Any) -> None:
        attributes = _attributes(one)
        found.update(attribute_vectors(name, attributes))
        is_array = isinstance(one, h5py.Dataset) and one.dtype.kind in "iuf" and one.shape
        if is_array and not (one.external or one.is_virtual):
            load = partial(one.__getitem__, ())
            found[name] = Variable(one.shape, one.dtype.itemsize, load, attributes, _axes(one))

    # This follows no soft or external link.
    file.visititems(add)
    return found


def _attributes(owner: Any) -> dict[str, Any]:
    """Return the attributes that are numbers or text."""
    kinds = {key: owner.attrs.get_id(key).dtype for key in owner.attrs}
    plain = [key for key, one in kinds.items() if one.kind in "iuf" or h5py.check_string_dtype(one)]
    return {key: owner.attrs[key] for key in plain if owner.attrs.get_id(key).shape is not None}


def _axes(array: h5py.Dataset) -> tuple[str, ...]:
    """Name each axis by its dimension scale, as NetCDF 4 does, or else by its label."""
    if array.is_scale and array.ndim == 1:
        return (array.name.rpartition("/")[2],)
    return tuple(axis[0].name.rpartition("/")[2] if axis else axis.label for axis in array.dims)


def _of_netcdf3(file: Any) -> dict[str, Variable]:
    def load(name: str) -> np.ndarray:
        return np.array(file.variables[name].data)  # A copy, so that the file's map can close.

    found = attribute_vectors("", file._attributes)
    for name, one in file.variables.items():
        if one.data.dtype.kind in "if":
            described = partial(load, name), one._attributes, one.dimensions
            found[name] = Variable(one.shape, one.data.itemsize, *described)
            found |= attribute_vectors(name, one._attributes)
    return found
