"""The mean of models that each read the photographs in their own way."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxspec.errors import InputError
from jaxspec.io.photographs import Photograph
from jaxspec.models.ensembles import check_same_bands, describe_mean
from jaxspec.workflows.recovery.job import Job, Member, Recovery, Strips

_SPECTRA = "spectra"


def averaged(members: Sequence[Member]) -> Recovery:
    """Average recoveries, each weighted by the number of folders that it stands for.

    A mask holds where any member's does. There is an interval if every member has one: the mean
    of theirs, since the error of a mean is no larger than the mean of the errors.
    """
    counts = np.array([len(folders) for _, folders in members])
    weights = (counts / counts.sum()).tolist()

    def start(photos: Mapping[str, Photograph]) -> Job:
        jobs = {folders[0]: recovery(photos) for recovery, folders in members}
        check_same_bands({folder: job.wavelengths for folder, job in jobs.items()})
        layers = dict.fromkeys(name for job in jobs.values() for name in job.layers)
        if not all("uncertainty" in job.layers for job in jobs.values()):
            layers.pop("uncertainty", None)
        notes = _notes([job.notes for job in jobs.values()], "uncertainty" in layers)
        strips = _mean_strips([job.strips for job in jobs.values()], weights, tuple(layers))
        return next(iter(jobs.values()))._replace(
            layers=tuple(layers), notes=notes | {"models": int(counts.sum())}, strips=strips
        )

    return start


def _notes(members: Sequence[Mapping[str, Any]], with_interval: bool) -> dict[str, Any]:
    quantities = {one["quantity"] for one in members}
    if quantities >= {"reflectance", "radiance"}:
        raise InputError("a model of radiance cannot be averaged with one of reflectance")
    notes = {key: value for one in members for key, value in one.items() if "interval" not in key}
    notes["label"] = describe_mean([one["label"] for one in members])
    notes["quantity"] = quantities.pop() if len(quantities) == 1 else "unstated"
    notes["greys_matched"] = all(one.get("greys_matched", True) for one in members)
    if with_interval:
        notes["interval"] = describe_mean([one["interval"] for one in members])
        notes["interval_profile"] = np.mean([m["interval_profile"] for m in members], 0).tolist()
    return notes


def _mean_strips(streams: Sequence[Strips], weights: list[float], layers: Sequence[str]) -> Strips:
    for parts in _in_step(streams):
        mean = {}
        for name in (_SPECTRA, *layers):
            arrays = [part[name] for part in parts if name in part]
            if arrays[0].dtype == bool:
                mean[name] = np.any(arrays, 0)
            else:
                first, *others = (w * array for w, array in zip(weights, arrays, strict=True))
                mean[name] = sum(others, first)
        yield mean.pop(_SPECTRA), mean


def _in_step(streams: Sequence[Strips]) -> Iterator[list[dict[str, np.ndarray]]]:
    """Yield the same rows of every stream, whose own strips may differ in height."""
    named = [({_SPECTRA: spectra, **layers} for spectra, layers in one) for one in streams]
    parts = [next(one) for one in named]
    while all(parts):
        rows = min(len(part[_SPECTRA]) for part in parts)
        yield [{name: array[:rows] for name, array in part.items()} for part in parts]
        parts = [
            {name: array[rows:] for name, array in part.items()}
            if len(part[_SPECTRA]) > rows
            else next(stream, {})
            for part, stream in zip(parts, named, strict=True)
        ]
