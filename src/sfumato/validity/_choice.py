"""The scores that choose a number of clusters by default.

Calinski-Harabasz compares the error with what a featureless plane would have. With one long axis it
so rises without end, and with many axes it favours 2. Here the error is compared with that of a
featureless cloud of the data's own shape, and the overlap of neighbouring clusters penalises cuts.
"""

import math

import numpy as np

from sfumato._types import Array
from sfumato.validity import _shapes
from sfumato.validity._measures import Measures
from sfumato.validity._points import dense_points, even_rows, without_gaps

_ROWS = 4096
_PRIOR_ROWS = 3
_SLIGHT_LEAK = 0.005


def axis_shares(measures: Measures) -> Array:
    """The share of the variance along each leading principal axis, falling."""
    partition = measures.partition
    sample = without_gaps(partition, partition.sample(_ROWS))
    covariance = np.cov(dense_points(partition, sample).T, aweights=sample.weights, ddof=0)
    variances = np.linalg.eigvalsh(np.atleast_2d(covariance))[::-1]
    variances = variances[variances > 1e-12 * variances[0]]
    return np.asarray(variances / max(variances.sum(), measures.variance()))


def featureless_error(shares: Array, n_clusters: int) -> float:
    """The share of an even box's variance that is left within equal, compact cells.

    The longest j axes are cut until all have one variance, for the largest j that allows it.
    """
    j = np.arange(1, len(shares) + 1)
    levels = np.exp((np.log(shares).cumsum() - 2 * math.log(n_clusters)) / j)
    cut = int(np.count_nonzero(levels <= shares))
    return float(cut * levels[cut - 1] + 1 - shares[:cut].sum()) if cut else 1.0


def combined(measures: Measures, shares: Array, n_rows: int) -> float:
    """Higher is better."""
    n_clusters = measures.partition.n_clusters
    # Each centre takes a row's worth of error away, which matters in a small table.
    expected = featureless_error(shares, n_clusters) * ((n_rows - n_clusters) / (n_rows - 1)) ** 2
    penalty = measures.unexplained() * _overlap(measures, n_rows)
    return expected / penalty if penalty else math.inf


def _overlap(measures: Measures, n_rows: int) -> float:
    """Davies-Bouldin, from spreads along the line between two means.

    Spreads in all directions would shrink with any cut, even of a column of noise. They are drawn
    towards the common one, so that a pair of rows does not look like a tight cluster.
    """
    crisp = measures.crisp
    rows = n_rows / crisp.sizes.sum()
    freedom = (crisp.sizes * rows - 1).clip(0, None)[:, None]
    offsets, common = measures.offsets() * rows, crisp.lengths.sum() * rows / max(freedom.sum(), 1)
    along_any_line = common * math.sqrt(2 / math.pi / measures.partition.source.n_features)
    along = np.maximum((offsets + offsets.T) / (freedom + freedom.T).clip(1, None), along_any_line)
    spreads = (offsets + _PRIOR_ROWS * along) / (freedom + _PRIOR_ROWS)
    return measures.overlap(spreads + spreads.T)


def likelihood(measures: Measures) -> float:
    """The likelihood ratio for a row, less a charge for parameters (Biernacki et al. 2000)."""
    sample = measures.partition.sample(_ROWS)
    points, n = dense_points(measures.partition, sample), len(sample.labels)
    parameters = (measures.partition.n_clusters - 1) * math.comb(points.shape[1] + 2, 2)
    gain = _shapes.log_likelihood_ratio(points, sample.weights, sample.labels)
    return math.exp(gain - parameters / 2 * math.log(n) / n)


def isolation(measures: Measures) -> float:
    """The most clusters that nearest neighbours do not join score best."""
    sample = measures.partition.sample(_shapes.NEIGHBOUR_ROWS)
    rows = even_rows(sample)
    leak = _shapes.leak(dense_points(measures.partition, sample)[rows], sample.labels[rows])
    return math.sqrt(len(np.unique(sample.labels))) / (1 + leak / _SLIGHT_LEAK)
