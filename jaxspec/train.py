"""``python -m jaxspec.train``, the same as ``jaxspec train``."""

from jaxspec.cli.main import console

if __name__ == "__main__":
    console(["train"])
