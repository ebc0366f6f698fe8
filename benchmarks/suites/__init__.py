"""One module per suite. Each has `run()`, which yields `Comparison`s and `Figure`s."""
