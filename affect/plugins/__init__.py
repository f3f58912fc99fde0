"""Networks and feature sets that are the user's own."""
