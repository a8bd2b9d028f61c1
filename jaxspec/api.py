"""The names that programs may rely on, with those of `jaxspec.networks`. See docs/python.md."""

from jaxspec.capture.plan import Plan, Shot, read_plan
from jaxspec.datasets.layout import register_dataset
from jaxspec.datasets.sources import SceneArrays
from jaxspec.errors import InputError, JaxspecError
from jaxspec.evaluation.metrics import register_metric
from jaxspec.io.cubes.reading import read_cube
from jaxspec.io.tables.pairing import TwoTables
from jaxspec.io.tables.reading import read_table
from jaxspec.models.base import Model, ModelInfo
from jaxspec.models.prediction import Prediction
from jaxspec.models.store import load_model
from jaxspec.networks.registration import register_network
from jaxspec.regression.methods import register_method
from jaxspec.regression.readings import Examples
from jaxspec.runs.configs import load_config
from jaxspec.runs.devices import tune_process
from jaxspec.spectra.containers import Cube, Pairs, Spectra, wavelength_range
from jaxspec.spectra.metrics import gfc, mrae, mse, psnr, rmse, sam, ssim
from jaxspec.training.defaults import SMALL, network_config, vary
from jaxspec.training.losses import register_loss
from jaxspec.training.optimizer import register_optimizer
from jaxspec.workflows.calibrate import calibrate
from jaxspec.workflows.convert import convert
from jaxspec.workflows.evaluate import evaluate
from jaxspec.workflows.evaluate_calibration import evaluate_calibration
from jaxspec.workflows.export import export
from jaxspec.workflows.grid import grid
from jaxspec.workflows.import_checkpoint import import_checkpoint
from jaxspec.workflows.prepare import prepare
from jaxspec.workflows.reconstruct import reconstruct, reconstruct_to_files
from jaxspec.workflows.reconstruct_table import reconstruct_table
from jaxspec.workflows.report import report
from jaxspec.workflows.score import score
from jaxspec.workflows.simulate import Simulation, simulate, simulate_pictures, simulate_table
from jaxspec.workflows.sweep import sweep
from jaxspec.workflows.train import train
from jaxspec.workflows.visualize import render, view

__all__ = [
    "SMALL",
    "Cube",
    "Examples",
    "InputError",
    "JaxspecError",
    "Model",
    "ModelInfo",
    "Pairs",
    "Plan",
    "Prediction",
    "SceneArrays",
    "Shot",
    "Simulation",
    "Spectra",
    "TwoTables",
    "calibrate",
    "convert",
    "evaluate",
    "evaluate_calibration",
    "export",
    "gfc",
    "grid",
    "import_checkpoint",
    "load_config",
    "load_model",
    "mrae",
    "mse",
    "network_config",
    "prepare",
    "psnr",
    "read_cube",
    "read_plan",
    "read_table",
    "reconstruct",
    "reconstruct_table",
    "reconstruct_to_files",
    "register_dataset",
    "register_loss",
    "register_method",
    "register_metric",
    "register_network",
    "register_optimizer",
    "render",
    "report",
    "rmse",
    "sam",
    "score",
    "simulate",
    "simulate_pictures",
    "simulate_table",
    "ssim",
    "sweep",
    "train",
    "tune_process",
    "vary",
    "view",
    "wavelength_range",
]
