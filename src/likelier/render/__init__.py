"""Plain values and arrays, turned into text, HTML, pictures, JSON and CSV."""
