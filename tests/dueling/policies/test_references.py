"""Regret at horizon 100,000 as measured with the authors' C++ programs, with the arms shuffled.

RUCB, RMED, Interleaved Filter, MultiSBM and Sparring are by Komiyama et al.; D-TS, D-TS+ and CCB
are by Wu and Liu. Each row is a policy, a matrix, and the mean, standard deviation and runs.
"""

import numpy as np
import pytest
from support import arxiv, assert_same_mean, final_regret, shared

from manyarms import dueling

MATRICES = "arxiv6", "cyclic4", "arithmetic8", "mslr5_condorcet", "mslr16"
STRONG = {
    dueling.RUCB(): [(1104, 250), (190, 47), (678, 109), (369, 85), (6949, 797)],
    dueling.RMED1(): [(540, 118), (135, 35), (361, 76), (293, 82), (2172, 395, 21)],
    dueling.RMED2(): [(614, 136), (27, 13), (432, 76), (296, 80), (2655, 424, 21)],
    dueling.RMED2FH(): [(639, 160), (38, 25), (479, 117), (310, 83), (2637, 416, 21)],
    dueling.DoubleThompson(): [(336, 426), (107, 25), (251, 73, 21), (165, 64), (959, 606, 21)],
    dueling.InterleavedFilter(): [
        (8311, 1993),
        (984, 426),
        (6105, 1726),
        (3549, 697),
        (12600, 2720),
    ],
    dueling.MultiSBM(): [(5405, 388), (19729, 57), (4964, 287), (2620, 223), (12039, 131)],
    dueling.Sparring(): [(2966, 197), (1471, 115), (2641, 377), (1719, 138), (6583, 233)],
}
REFERENCES = [
    *(
        (policy, name, (*figures, 100)[:3])
        for policy, row in STRONG.items()
        for name, figures in zip(MATRICES, row, strict=True)
    ),
    (dueling.DoubleThompson(), "mslr5_noncondorcet", (7239, 1809, 60)),
    (dueling.DoubleThompsonPlus(), "mslr5_noncondorcet", (6463, 1605, 60)),
    (dueling.CCB(), "mslr5_noncondorcet", (14136, 3652, 60)),
]


@pytest.mark.filterwarnings("ignore::manyarms.dueling.AssumptionWarning")
@pytest.mark.parametrize(
    ("policy", "name", "reference"),
    REFERENCES,
    ids=[f"{type(policy).__name__}-{name}" for policy, name, _ in REFERENCES],
)
@pytest.mark.slow
def test_reference_regret(policy, name, reference):
    read = dueling.PreferenceMatrix.read
    matrix = (arxiv() if name == "arxiv6" else read(shared(f"matrices/{name}.csv"))).matrix

    def shuffled(rng):
        order = rng.permutation(len(matrix))
        return dueling.PreferenceMatrix(matrix[np.ix_(order, order)])

    assert_same_mean(final_regret(shuffled, policy, 100_000, 60, jobs=1), *reference)
