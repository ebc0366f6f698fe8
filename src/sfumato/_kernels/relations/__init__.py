"""Kernels for large relations: composition, similarity and spanning trees."""
