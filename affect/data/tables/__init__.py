"""A user's own table of files, labels and speakers."""
