"""What `affect analyse` does: many calls -> ranked tables and pages. `run.py` drives it."""
