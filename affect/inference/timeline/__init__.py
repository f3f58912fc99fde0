"""A recording -> who sounded how, and when."""
