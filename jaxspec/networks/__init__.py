"""The built-in networks, as plain Flax modules. Importing this package registers them."""

from jaxspec.networks.awan import AWAN
from jaxspec.networks.drnda import DRNDA
from jaxspec.networks.hdran import HDRAN
from jaxspec.networks.hscnn_d import HSCNND
from jaxspec.networks.hscnn_r import HSCNNR
from jaxspec.networks.mlp import MLP
from jaxspec.networks.mstpp import MSTPlusPlus
from jaxspec.networks.pdfn import PDFN

__all__ = ["AWAN", "DRNDA", "HDRAN", "HSCNND", "HSCNNR", "MLP", "PDFN", "MSTPlusPlus"]
