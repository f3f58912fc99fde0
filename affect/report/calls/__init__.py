"""The index of an analysis: a page that sorts and filters many calls."""
