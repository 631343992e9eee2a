"""The user's data: files and in-memory tables, read as numbers or as labels."""

from likelier.data.columns import Labels
from likelier.data.loading import load, load_all
from likelier.data.selection import matching, select
from likelier.data.spelling import as_label
from likelier.data.stack import Stack
from likelier.data.table import Table

__all__ = ["Labels", "Stack", "Table", "as_label", "load", "load_all", "matching", "select"]
