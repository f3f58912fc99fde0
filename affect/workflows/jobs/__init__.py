"""A run's fits as jobs, and where they are carried out."""
