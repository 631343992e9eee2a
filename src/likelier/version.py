"""The release, for anything that has to name it."""

__version__ = "0.1.0"
