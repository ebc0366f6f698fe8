"""Fuzzy pattern recognition: maximum membership, nearness, and grading against standards."""

from sfumato.recognition.grading import Grading, grade
from sfumato.recognition.principles import max_membership, nearest, rank
from sfumato.recognition.results import Recognition, Recognitions

__all__ = [
    "Grading",
    "Recognition",
    "Recognitions",
    "grade",
    "max_membership",
    "nearest",
    "rank",
]
