"""Likelihoods as inference sees them: an objective, its starts, and what its form proves."""
