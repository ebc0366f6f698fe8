"""The pages that commands write: each is one file, which needs no network."""
