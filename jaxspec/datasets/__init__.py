"""Scenes and colour chips, from files or built in."""
