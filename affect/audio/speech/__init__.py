"""Where a recording holds speech."""
