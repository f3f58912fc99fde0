"""Corpora and tables -> a manifest, its checks and its splits. Nothing here imports torch."""
