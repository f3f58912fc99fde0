"""Encoded audio -> blocks of samples, as a player would play them."""
