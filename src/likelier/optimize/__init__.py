"""Maxima and profiles of batches of functions. Nothing here knows any statistics."""
