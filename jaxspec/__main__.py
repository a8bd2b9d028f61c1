"""``python -m jaxspec``."""

from jaxspec.cli.main import console

if __name__ == "__main__":
    console()
