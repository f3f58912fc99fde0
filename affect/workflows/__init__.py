"""A file for each thing that users do."""
