"""Sources run a task over blocks of rows, and know nothing of clustering."""
