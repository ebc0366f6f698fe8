"""Benchmarks that time sfumato beside its installed peers."""
