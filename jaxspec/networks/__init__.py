"""Flax networks trained by optax, and their layers."""
