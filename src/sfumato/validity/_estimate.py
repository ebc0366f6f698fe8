"""Results that say when they come from a sample."""


class Estimate(float):
    """A float that was estimated from a sample of `sample_size` rows."""

    sample_size: int

    def __repr__(self) -> str:
        return f"{float(self)!r} (estimated from {self.sample_size:,} rows)"

    def __str__(self) -> str:
        return repr(float(self))


def estimated(value: float, sample_size: int | None) -> float:
    """`value`, as an `Estimate` unless `sample_size` is None."""
    if sample_size is None:
        return float(value)
    estimate = Estimate(value)
    estimate.sample_size = sample_size
    return estimate


class Scores(dict[str, float]):
    """Indices by name. `left_out` gives the reason for each index that is not there."""

    def __init__(self, *items: dict[str, float]) -> None:
        super().__init__(*items)
        self.left_out: dict[str, str] = {}

    @property
    def sampled(self) -> dict[str, int]:
        """The size of the sample behind each index that is an estimate."""
        return {
            name: value.sample_size for name, value in self.items() if isinstance(value, Estimate)
        }
