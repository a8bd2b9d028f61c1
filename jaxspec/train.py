"""``python -m jaxspec.train``, the same as ``jaxspec train``."""

import sys

from jaxspec.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
