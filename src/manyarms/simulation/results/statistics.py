"""What is said of many runs."""

import numpy as np

from manyarms.core.arrays import Floats, Integers


def mean_and_interval(samples: Floats) -> dict[str, Floats]:
    """Over the first axis: the mean, its 95% interval by Student's t, and the deviation."""
    from scipy.special import stdtrit

    runs = len(samples)
    # Measured from the first run, so that identical runs give a width of exactly zero.
    deviations = samples - samples[0]
    mean = samples[0] + deviations.mean(axis=0)
    sd = deviations.std(axis=0, ddof=1) if runs > 1 else np.full_like(mean, np.nan)
    half_width = stdtrit(max(runs - 1, 1), 0.975) * sd / np.sqrt(runs)
    return {"mean": mean, "low": mean - half_width, "high": mean + half_width, "sd": sd}


def quantiles(samples: Floats) -> dict[str, Floats]:
    values = np.quantile(samples, [0.05, 0.5, 0.95], axis=0)
    return dict(zip(("q05", "median", "q95"), values, strict=True))


def _slope(across: Floats, up: Floats) -> float:
    centred = across - across.mean()
    return round(float(centred @ up / (centred @ centred)), 6) + 0.0


def power_law_exponent(sizes: Floats | Integers, values: Floats) -> float:
    """The slope of log value against log size, or NaN where there is none."""
    if not (values.min() > 0 and sizes.max() > sizes.min() > 0):
        return float("nan")
    return _slope(np.log(sizes), np.log(values))


def growth_exponent(rounds: Integers, mean: Floats) -> float:
    """Over the last tenfold of the horizon, with each stretch of log time weighted alike."""
    late = rounds >= rounds[-1] / 10
    if late.sum() < 2 or not np.all(mean[late] > 0):
        return float("nan")
    logs = np.log(rounds[late])
    grid = np.linspace(logs[0], logs[-1], 20)
    return _slope(grid, np.interp(grid, logs, np.log(mean[late])))
