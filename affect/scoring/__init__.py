"""Metrics, and their intervals and paired tests."""
