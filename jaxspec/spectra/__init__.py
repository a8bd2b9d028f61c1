"""Spectra and cubes, camera simulation and error metrics."""
