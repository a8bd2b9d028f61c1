"""Scores of any model on data that it has not seen."""
