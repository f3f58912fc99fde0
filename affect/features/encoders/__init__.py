"""Frozen, pretrained speech encoders as feature sets."""
