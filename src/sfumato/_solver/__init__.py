"""The one solver: the loop, its acceleration, the start, and the choice of m."""
