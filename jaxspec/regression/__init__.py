"""Fits to a table of readings and spectra."""
