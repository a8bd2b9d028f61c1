"""Spectra from RGB. The functions in `jaxspec.api` do all that the commands do."""
