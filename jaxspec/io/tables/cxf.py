"""The spectra in a CxF3 file (ISO 17972), through colour-cxf."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import colour_cxf
from colour_cxf import cxf3
from defusedxml import DefusedXmlException, ElementTree
from xsdata.formats.dataclass.parsers import XmlParser
from xsdata.formats.dataclass.parsers.config import ParserConfig
from xsdata.formats.dataclass.parsers.handlers import XmlEventHandler

from jaxspec.errors import InputError, wrap_read_errors
from jaxspec.io.tables.cells import Cells, digits, gather
from jaxspec.spectra.containers import Pairs, even_step

_SPECTRA = (cxf3.ReflectanceSpectrum, cxf3.TransmittanceSpectrum, cxf3.EmissiveSpectrum)
_CONDITION = re.compile(r"(?<![A-Za-z])M[0-3](?!\d)|Specular_(?:In|Ex)cluded")


def read(path: Path) -> list[Cells]:
    """Return a table for each way in which the objects were measured."""
    # Makers add elements of their own. A bad number is left as text, and is named later.
    with wrap_read_errors(path, "CxF3"), warnings.catch_warnings(action="ignore"):
        try:
            # i1Profiler pads its files with NUL bytes.
            root = ElementTree.fromstring(path.read_bytes().rstrip(b"\0 \r\n"))
        except DefusedXmlException:
            raise InputError(f"{path} defines XML entities, which jaxspec never expands") from None
        parser = XmlParser(ParserConfig(fail_on_unknown_properties=False), handler=XmlEventHandler)
        groups: dict[str, list[tuple[int, str, Any, Any]]] = {}
        for count, name, spectrum, way in _measurements(path, parser.parse(root, cxf3.CxF)):
            how, device = way.measurement_spec, way.measurement_spec.device or cxf3.Device()
            light = device.device_illumination, device.device_filter, how.geometry_choice
            key = repr([type(spectrum), *light, how.backing, _bands(spectrum, way)])
            groups.setdefault(key, []).append((count, name, spectrum, way))
        tables = [_cells(path, group) for group in groups.values()]
    if len({table.name for table in tables}) < len(tables):
        raise InputError(f"{path}: spectra of one ColorSpecification differ in their wavelengths")
    return tables


def write(path: Path, pairs: Pairs) -> None:
    """Write reflectances, with no word on how they were measured."""
    spectra = pairs.spectra
    start, step = spectra.wavelengths[0], even_step(spectra.wavelengths)
    if step is None or start % 1 or step % 1:
        raise InputError(
            "CxF needs bands at even steps of whole nm; give --resample FIRST,LAST,STEP"
        )
    how = cxf3.MeasurementSpec(
        measurement_type=cxf3.MeasurementType(value=cxf3.EspectrumType.SPECTRUM_REFLECTANCE),
        geometry_choice=cxf3.GeometryChoice(choice="unstated"),
        wavelength_range=cxf3.WavelengthRange(start_wl=int(start), increment=int(step)),
    )
    objects = []
    for number, (name, row) in enumerate(zip(spectra.names, spectra.values, strict=True), 1):
        values = [float(digits(value)) for value in row]
        spectrum = cxf3.ReflectanceSpectrum(value=values, color_specification="spec")
        colours = cxf3.ColorValues(choice=[spectrum])
        objects.append(
            cxf3.Object(object_type="Standard", name=name, id=f"c{number}", color_values=colours)
        )
    resources = cxf3.Resources(
        object_collection=cxf3.ObjectCollection(object_value=objects),
        color_specification_collection=cxf3.ColorSpecificationCollection(
            color_specification=[cxf3.ColorSpecification(id="spec", measurement_spec=how)]
        ),
    )
    path.write_bytes(colour_cxf.write_cxf(cxf3.CxF(resources=resources)))


def _measurements(path: Path, document: Any) -> Iterator[tuple[int, str, Any, Any]]:
    """Yield each spectrum with its object's number and name, and its ColorSpecification."""
    if not (document.resources and document.resources.object_collection):
        return
    listed = document.resources.color_specification_collection
    ways = {way.id: way for way in (listed.color_specification if listed else [])}
    for count, item in enumerate(document.resources.object_collection.object_value, 1):
        tags = {tag.name: tag.value for group in item.tag_collection for tag in group.tag}
        for value in item.color_values.choice if item.color_values else []:
            if isinstance(value, _SPECTRA):
                way = ways.get(value.color_specification)
                if not (way and way.measurement_spec and way.measurement_spec.wavelength_range):
                    raise InputError(f"{path}, object {count}: its wavelengths are not stated")
                if isinstance(value.value, str):
                    value.value = value.value.split()
                yield count, tags.get("SampleName") or item.name or "", value, way


def _bands(spectrum: Any, way: Any) -> list[str]:
    stated = way.measurement_spec.wavelength_range
    start = int(spectrum.start_wl or stated.start_wl)
    return [str(start + band * int(stated.increment)) for band in range(len(spectrum.value))]


def _cells(path: Path, group: list[tuple[int, str, Any, Any]]) -> Cells:
    _, _, first, way = group[0]
    rows = [(count, [name, *map(str, spectrum.value)]) for count, name, spectrum, _ in group]
    cells = gather(path, [(0, ["name", *_bands(first, way)]), *rows])
    device, geometry = way.measurement_spec.device, way.measurement_spec.geometry_choice
    found = _CONDITION.search(f"{device and device.device_illumination} {way.id} {geometry}")
    condition = found[0] if found else ""
    name = way.id if condition in way.id else f"{condition} {way.id}"
    light = isinstance(first, cxf3.EmissiveSpectrum)
    white = 1.0 if light else None
    return Cells(str(path), cells, "object", "", name, condition, white, light)
