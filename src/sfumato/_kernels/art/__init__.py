"""The compiled search of Fuzzy ART."""
