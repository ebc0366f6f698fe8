"""Geometries, rules, and the pass over the data that joins them."""
