"""Batched numerical methods. Nothing here knows any statistics."""
