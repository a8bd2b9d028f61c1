"""Checkpoints that PyTorch saved, as the networks of jaxspec."""
