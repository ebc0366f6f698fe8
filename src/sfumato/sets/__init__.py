"""Fuzzy sets on labelled and on continuous universes, and their closeness."""

from sfumato.sets.continuous import ContinuousSet
from sfumato.sets.function import FunctionSet
from sfumato.sets.intervals import Interval
from sfumato.sets.labelled import FuzzySet
from sfumato.sets.measures import MEASURES, closeness
from sfumato.sets.shapes import Cauchy, Gaussian, Trapezoid, Triangle

__all__ = [
    "MEASURES",
    "Cauchy",
    "ContinuousSet",
    "FunctionSet",
    "FuzzySet",
    "Gaussian",
    "Interval",
    "Trapezoid",
    "Triangle",
    "closeness",
]
