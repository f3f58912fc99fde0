"""Get public corpora from their makers, and explain a download that fails."""
