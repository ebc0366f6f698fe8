"""What the user asked of `sfumato cluster`. Nothing heavy is imported here."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sfumato.io.options import ScaleMethod

MAX_CANDIDATES = 200


@dataclass(frozen=True)
class Settings:
    """The names are those of the options. `counts` is -c, and None if that was not given."""

    counts: range | None = None
    method: str = "fcm"
    metric: str = "euclidean"
    m: float | str = "auto"
    noise: float | str | None = None
    vigilance: float | None = None
    scale: ScaleMethod = "standard"
    log: Sequence[str] = ()
    categorical: Sequence[str] = ()
    min_std: float | None = None
    max_missing: float | None = None
    core: float | None = None
    truth: str | None = None
    seed: int = 0
    device: str = "cpu"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.core is not None and not 0 <= self.core < 1:
            raise ValueError(f"--core must be at least 0 and below 1; got {self.core:g}")
        if self.max_missing is not None and not 0 <= self.max_missing <= 1:
            raise ValueError(f"--max-missing is a share from 0 to 1; got {self.max_missing:g}")
        if self.min_std is not None and not self.min_std >= 0:
            raise ValueError(f"--min-std must be at least 0; got {self.min_std:g}")


def parse_counts(text: str | None) -> range | None:
    if text is None or text.lower() == "auto":
        return None
    if found := re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:\.\.|-|:)\s*(\d{1,9})\s*)?", text):
        counts = range(int(found[1]), int(found[2] or found[1]) + 1)
        if len(counts) > MAX_CANDIDATES:
            raise ValueError(f"-c can compare at most {MAX_CANDIDATES} counts; got {text!r}")
        if counts and counts[0] >= min(len(counts), 2):
            return counts
    raise ValueError(f"-c must be a count from 1, or a rising range such as 2..8; got {text!r}")


def parse_number(option: str, text: str, lowest: float, *words: str) -> float | str:
    if text.lower() in words:
        return text.lower()
    try:
        if lowest <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ValueError(
        f"{option} must be a number of at least {lowest:g}, {' or '.join(words)}; got {text!r}"
    )
