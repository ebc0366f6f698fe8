"""Compiled loops over a matrix of dissimilarities."""
