"""Class priors: how common a model expects each class to be."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from affect.config import require
from affect.data.spellings import meaning
from affect.errors import AffectError, suggestion

EQUAL = "equal"
# How far shares that were typed with two decimals may be from summing to one.
_ROUNDING = 0.02


def parse_priors(text: str, classes: Sequence[str]) -> NDArray[np.float64]:
    """From "equal", or from shares such as "neutral=0.8". Unnamed classes split the rest."""
    shares = np.zeros(len(classes))
    for pair in [] if text == EQUAL else text.split(","):
        name, _, value = pair.rpartition("=")
        try:
            share = float(value)
        except ValueError:
            share = math.nan
        require(
            bool(name) and 0 < share < 1,
            f"priors are '{EQUAL}', or shares between 0 and 1 such as 'neutral=0.8,anger=0.1', "
            f"not '{text}'",
        )
        number = class_number(name.strip(), classes, "the priors name")
        require(not shares[number], f"the priors name '{classes[number]}' twice")
        shares[number] = share
    unnamed, rest = shares == 0, 1 - shares.sum()
    if unnamed.any():
        require(rest > 1e-9, f"the priors '{text}' leave nothing for the other classes")
        shares[unnamed] = rest / unnamed.sum()
    require(abs(shares.sum() - 1) <= _ROUNDING, f"the priors '{text}' do not sum to 1")
    return shares / shares.sum()


def describe_priors(priors: NDArray[np.float64], classes: Sequence[str]) -> str:
    """As a clause of a protocol."""
    shares = priors / priors.sum()
    if np.allclose(shares, shares[0], atol=1e-3):
        return "with equal priors"
    named = (f"{name} {share:.2g}" for name, share in zip(classes, shares, strict=True))
    return f"with the priors {' / '.join(named)}"


def class_number(name: str, classes: Sequence[str], asked_by: str) -> int:
    """The class of that name, or else one that means it. `asked_by` starts the error."""
    if name in classes:
        return classes.index(name)
    meanings = list(map(meaning, classes))
    if meaning(name) in meanings:
        return meanings.index(meaning(name))
    hint = suggestion(name, classes)
    raise AffectError(f"{asked_by} '{name}', but the model has no such class. {hint}")
