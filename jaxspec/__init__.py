"""Spectra from RGB. The functions in `jaxspec.workflows` do all that the commands do."""
