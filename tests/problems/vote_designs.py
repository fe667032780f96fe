"""Simulated votes that share inputs and voters, with their true scores."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from manyarms.inference.duels.betting import head_to_head


class Design(NamedTuple):
    """Each item's strength has a normal shift for each input and for each voter."""

    inputs: int = 13
    voters: int = 0
    sd: float = 0.7
    items: int = 8
    votes: int = 4_000
    spread: float = 1.0
    skew: float = 0.0  # the nth input or voter has votes in proportion to n ** -skew
    repeats: int = 1  # of each vote, as from a judge that always answers alike

    def strengths(self):
        return np.linspace(-self.spread, self.spread, self.items)

    def truth(self):
        """The scores that endless inputs and voters would give."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(30)
        noise = self.sd * np.sqrt(2 * (bool(self.inputs) + bool(self.voters)))
        gaps = np.subtract.outer(self.strengths(), self.strengths())
        means, scores = (
            expit(gaps[..., None] + noise * nodes) @ weights / weights.sum(),
            0 * gaps[0],
        )
        for _ in range(200):
            scores += 4 * (means - expit(np.subtract.outer(scores, scores))).mean(axis=1)
        return scores

    def frame(self, rng):
        count, items = self.votes // self.repeats, self.items
        first = rng.integers(items, size=count)
        second = (first + rng.integers(1, items, size=count)) % items
        leads, columns = self.strengths()[first] - self.strengths()[second], {}
        for heading, values in (("prompt", self.inputs), ("voter", self.voters)):
            if values:
                shares = np.arange(1.0, values + 1) ** -self.skew
                columns[heading] = codes = rng.choice(values, count, p=shares / shares.sum())
                shifts = rng.normal(0, self.sd, (values, items))
                leads += shifts[codes, first] - shifts[codes, second]
        scores = 1.0 * (rng.logistic(size=count) < leads)
        frame = pd.DataFrame({"first": first, "second": second, "score": scores} | columns)
        return pd.concat([frame] * self.repeats, ignore_index=True)


def covered(table, truth):
    true = truth[table["name"].astype(int)]
    return float(((table["low"] < true) & (true < table["high"])).mean())


def width(table):
    return float((table["high"] - table["low"]).mean())


def luckiest_pair(rng, items=30):
    """Each item beats those before it at 0.521. All are retired but the pair, at the look, that
    most favours the worse of the two. It gives their results, and which items are left."""
    low, high = np.triu_indices(items, 1)
    wins, played = rng.binomial(20, 0.479, (len(low), 2, 50)).cumsum(axis=2), 20 * np.arange(1, 51)
    luck = (wins.sum(axis=1) - 0.96 * played) / np.sqrt(played)
    pair, look = np.unravel_index(luck.argmax(), luck.shape)
    results, (ahead, behind) = head_to_head(items), wins[pair, :, look]
    results.counts[low[pair], high[pair]] = played[look] - ahead, 0, ahead
    results.counts[high[pair], low[pair]] = behind, 0, played[look] - behind
    return results, np.isin(range(items), [low[pair], high[pair]])
