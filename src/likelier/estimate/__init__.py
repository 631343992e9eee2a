"""Find each group's maximum, and learn what kind of maximum it is."""
