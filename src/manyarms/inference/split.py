"""Whether results were split among the arms as intended: the test for a sample ratio mismatch.

It is Lindon and Malek's (2022): the Bayes factor of a Dirichlet mixture against the intended
multinomial, which under that is a martingale, so it may be looked at as often as one likes.
"""

import math

import numpy as np

from manyarms.core.arrays import Floats

_ALPHA = 0.01
# Any is valid. This one is quickest for shares that are off by a few hundredths.
_CONCENTRATION = 100.0


def is_mismatched(counts: Floats, shares: Floats) -> bool:
    from scipy.special import gammaln

    if counts[shares == 0].any():
        return True
    counts, shares = counts[shares > 0], shares[shares > 0] / (shares.sum() or 1.0)
    prior = _CONCENTRATION * shares
    mixture = (gammaln(prior + counts) - gammaln(prior)).sum()
    mixture -= gammaln(_CONCENTRATION + counts.sum()) - gammaln(_CONCENTRATION)
    return bool(mixture - counts @ np.log(shares) > -math.log(_ALPHA))
