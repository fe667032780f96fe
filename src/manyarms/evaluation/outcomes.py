"""The model of the values that the doubly robust estimate leans on."""

from collections.abc import Iterator, Sequence

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.data.results import Results
from manyarms.evaluation.logs import DecisionLog, RawContexts
from manyarms.models.contextual.fitting import Fit, first_prior, refit
from manyarms.models.contextual.inputs import spread_rows

_SHARES = (1 / 64, 1 / 16, 1 / 4, 1 / 2)
_LEAST_ROWS, _ROWS_FITTED, _STEPS = 16, 50_000, 3
_BLOCK_ENTRIES = 2**20
# Past these sizes the kernel, and then the contexts, would cost more than they narrow the interval.
_ROWS_WITH_KERNEL, _ARMS_WITH_CONTEXTS = 1_000_000, 2_000


def modelled_blocks(
    log: DecisionLog, numbers: Sequence[str], categories: Sequence[str]
) -> Iterator[tuple[int, Results, Floats]]:
    """Each block's first row, its rows, and every arm's mean in each, for values from 0 to 1.

    The folds are in order of time, and a fold's model has seen only those before it. Later rows
    would not do: in an adaptive log they depend on the rows that are being judged.
    """
    rows, width = log.rows, len(log.arms) + 1
    if width > _ARMS_WITH_CONTEXTS:
        numbers = categories = ()
    cuts = [cut for share in _SHARES if (cut := int(share * rows)) >= _LEAST_ROWS]
    prior, seen = first_prior(len(numbers), len(numbers) + len(categories)), list[Results]()
    first, size = 0, _BLOCK_ENTRIES // width + 1
    fit: Fit | None = None
    for batch in log.batches:
        start = 0
        while start < len(batch):
            if cuts and first == cuts[0]:
                sample = Results(
                    **{
                        name: np.concatenate([getattr(each, name) for each in seen])
                        for name in ("contexts", "actions", "values")
                    }
                )
                fit = refit(sample, np.ones((width, 1)), prior, _STEPS, rows <= _ROWS_WITH_KERNEL)
                prior, cuts = fit.prior, cuts[1:]
            end = start + (min(size, cuts[0] - first) if cuts else size)
            block, start = batch.take(slice(start, end)), end
            contexts = RawContexts.of(block).encoded(numbers, categories)
            means = fit.means(contexts).clip(0, 1) if fit else np.zeros((len(contexts), width))
            yield first, block, means
            if cuts:
                some = spread_rows(rows // 2, _ROWS_FITTED)
                own = contexts[some].copy()
                seen.append(
                    Results(contexts=own, actions=block.actions[some], values=block.values[some])
                )
            first += len(contexts)
