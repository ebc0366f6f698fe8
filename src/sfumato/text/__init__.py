"""Soft topics of English and Chinese documents."""

from sfumato.text.topics import Topics, cluster_documents

__all__ = ["Topics", "cluster_documents"]
