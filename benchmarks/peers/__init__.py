"""What jaxspec is timed against. These need the ``peers`` dependency group."""
