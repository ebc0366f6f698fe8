"""The estimators, one method to a file."""
