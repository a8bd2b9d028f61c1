"""The names that programs may rely on; see docs/python.md. Any other module may change."""

from jaxspec.capture.plan import Plan, Shot, read_plan
from jaxspec.errors import InputError, JaxspecError
from jaxspec.io.cubes.reading import read_cube
from jaxspec.io.tables.pairing import TwoTables
from jaxspec.io.tables.reading import read_table
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import tune_process
from jaxspec.spectra.containers import Cube, Pairs, Spectra, wavelength_range
from jaxspec.workflows.calibrate import calibrate
from jaxspec.workflows.convert import convert
from jaxspec.workflows.evaluate import evaluate
from jaxspec.workflows.evaluate_calibration import evaluate_calibration
from jaxspec.workflows.grid import grid
from jaxspec.workflows.prepare import prepare
from jaxspec.workflows.reconstruct import reconstruct, reconstruct_to_files
from jaxspec.workflows.reconstruct_table import reconstruct_table
from jaxspec.workflows.report import report
from jaxspec.workflows.simulate import Simulation, simulate, simulate_pictures, simulate_table
from jaxspec.workflows.train import train
from jaxspec.workflows.visualize import render, view

__all__ = [
    "Cube",
    "InputError",
    "JaxspecError",
    "Pairs",
    "Plan",
    "Shot",
    "Simulation",
    "Spectra",
    "TwoTables",
    "calibrate",
    "convert",
    "evaluate",
    "evaluate_calibration",
    "grid",
    "load_config",
    "prepare",
    "read_cube",
    "read_plan",
    "read_table",
    "reconstruct",
    "reconstruct_table",
    "reconstruct_to_files",
    "render",
    "report",
    "simulate",
    "simulate_pictures",
    "simulate_table",
    "train",
    "tune_process",
    "view",
    "wavelength_range",
]
