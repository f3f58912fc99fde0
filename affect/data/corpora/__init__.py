"""A reader for each corpus's layout, and their downloads."""
