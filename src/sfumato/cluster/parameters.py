"""Checks of estimator parameters. Errors give the constraint and the value received."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_count(name: str, value: Any, lowest: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer of at least {lowest}, got {value!r}.")
    if int(value) < lowest:
        raise ValueError(f"{name} must be at least {lowest}, got {value}.")
    return int(value)


def check_number(
    name: str, value: Any, lowest: float, *, strict: bool = False, words: Collection[Any] = ()
) -> None:
    """`value` is a finite number of at least `lowest` (above it, if `strict`), or in `words`."""
    is_word = value is None or isinstance(value, str)
    if is_word and value in words:
        return
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and math.isfinite(value) and (value > lowest if strict else value >= lowest):
        return
    bound = f"above {lowest:g}" if strict else f"of at least {lowest:g}"
    wanted = " or ".join([f"a finite number {bound}", *map(repr, words)])
    raise (ValueError if is_number or is_word else TypeError)(
        f"{name} must be {wanted}, got {value!r}."
    )


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def as_generator(random_state: Any) -> np.random.Generator:
    """A generator of its own, never NumPy's global one."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(1 << 31))
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        check_count("random_state", random_state, 0)
    return np.random.default_rng(random_state)
