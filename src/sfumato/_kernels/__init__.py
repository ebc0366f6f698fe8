"""Block primitives: the only package that imports Numba or CuPy."""
