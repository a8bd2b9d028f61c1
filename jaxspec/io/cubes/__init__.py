"""Cubes on disk. Each format's module has ``read``, and most have ``writer``."""
