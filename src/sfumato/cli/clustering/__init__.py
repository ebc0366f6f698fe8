"""The work behind `sfumato cluster`: `job` fits, `files` writes and `summary` describes."""
