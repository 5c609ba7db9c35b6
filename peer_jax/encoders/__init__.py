"""Typed columns, text and photos to features, and their cache."""
