"""The policy to use on plain arms when there is no reason to prefer another."""

from manyarms.finite.policies.thompson import Thompson


def recommended() -> Thompson:
    """Thompson sampling for feedback within bounds, which a study must be given.

    Examples:
        >>> study = ma.Study.create(None, finite.PlainArms(3), finite.recommended(), bounds=(0, 1))
    """
    return Thompson(likelihood="bernoulli")
