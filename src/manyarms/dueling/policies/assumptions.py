"""The warning that a policy gives when the problem is not one that it was made for."""

import warnings

import numpy as np

from manyarms.core.protocol import Policy, Task
from manyarms.dueling.spaces import Items
from manyarms.dueling.structure import Structure
from manyarms.dueling.winners import ROUNDING


class AssumptionWarning(UserWarning):
    """A policy is run where an assumption of its guarantee fails."""


class ItemPolicy(Policy):
    """A policy for duels between items. Unless it says otherwise, it assumes a Condorcet winner."""

    spaces = (Items,)

    def unmet_assumption(self, structure: Structure) -> str | None:
        """What the policy assumes and this matrix lacks, if anything."""
        return "a Condorcet winner" if structure.condorcet_winner is None else None

    def check_assumptions(self, task: Task) -> None:
        if "structure" in task.facts and (unmet := self.unmet_assumption(task.facts["structure"])):
            warnings.warn(
                f"{type(self).__name__} assumes {unmet}, which this matrix does not have, "
                "so it may not find the best arm",
                AssumptionWarning,
                stacklevel=2,
            )


def unmet_by_ties(structure: Structure) -> str | None:
    """Ties can hide who the Copeland winners are, unless one arm beats all the others."""
    if structure.condorcet_winner is None and structure.tied_arms:
        return "a Condorcet winner or a strict preference in every pair"
    return None


def unmet_by_link(structure: Structure) -> str | None:
    return None if structure.has_linear_link else "utilities with the linear link"


def unmet_by_triangles(structure: Structure) -> str | None:
    """Only the triangles with the best arm bear on regret. There must be a total order."""
    margins = structure.ordered_margins()
    if np.triu(margins[0] > margins[0, :, None] + margins + ROUNDING, 1).any():
        return "the stochastic triangle inequality"
    return None
