"""The built-in networks, as plain Flax modules. Importing this package registers them."""

from jaxspec.networks.awan import AWAN
from jaxspec.networks.drnda import DRNDA
from jaxspec.networks.edsr import EDSR
from jaxspec.networks.hdnet import HDNet
from jaxspec.networks.hdran import HDRAN
from jaxspec.networks.hinet import HINet
from jaxspec.networks.hrnet import HRNet
from jaxspec.networks.hscnn_d import HSCNND
from jaxspec.networks.hscnn_r import HSCNNR
from jaxspec.networks.mirnet import MIRNet
from jaxspec.networks.mlp import MLP
from jaxspec.networks.mprnet import MPRNet
from jaxspec.networks.mst import MST
from jaxspec.networks.mstpp import MSTPlusPlus
from jaxspec.networks.pdfn import PDFN
from jaxspec.networks.restormer import Restormer

__all__ = [
    "AWAN",
    "DRNDA",
    "EDSR",
    "HDRAN",
    "HSCNND",
    "HSCNNR",
    "MLP",
    "MST",
    "PDFN",
    "HDNet",
    "HINet",
    "HRNet",
    "MIRNet",
    "MPRNet",
    "MSTPlusPlus",
    "Restormer",
]
