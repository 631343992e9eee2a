"""Likelihood inference from a one-line model."""
