"""Model text bound to data: names resolved, rows checked, and the likelihood as expressions."""
