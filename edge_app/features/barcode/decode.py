"""From the reader's columns to the likeliest valid EAN-13, and how far to trust it."""

import math
from dataclasses import dataclass

import numpy as np

from edge_app.core.arrays import Array
from edge_app.core.gtin import check_digit
from edge_app.features.barcode.symbols import PARITIES, PLACES, SYMBOLS

WEIGHTS = np.tile([3, 1], PLACES // 2)
"""Of each place in the check sum. The first digit, which has no place, weighs 1."""
_SYMBOL = np.array([list(parity + "0" * 6) for parity in PARITIES], int)[..., None] * 10 + np.arange(10)
"""First digit x place x digit: the symbol that stands for it."""
_PLACE = np.arange(PLACES)[:, None]
_ROOTS = np.exp(2j * np.pi * np.outer(np.arange(10), np.arange(10)) / 10)
_WAVES = _ROOTS[np.outer(WEIGHTS, np.arange(10)) % 10]
"""Place x digit x frequency: the Fourier transform of what that digit adds to the check sum."""


@dataclass(frozen=True)
class Reading:
    """A valid EAN-13, and how well the picture supports it."""

    gtin: str
    posterior: float
    """Its share of the probability of all valid codes: the margin over every rival at once."""
    fit: float
    """Its probability before validity is asked for. Near 0, validity was forced on the picture."""


def softmax(logits: Array, axis: int = -1) -> Array:
    odds = np.exp(logits - logits.max(axis, keepdims=True))
    return odds / odds.sum(axis, keepdims=True)  # type: ignore[no-any-return]


def read_columns(columns: Array) -> tuple[Array, Array]:
    """For N strips: the symbol logits of each place, and the probability of each kind of code."""
    columns = columns[:, 0]
    attention = softmax(columns[..., SYMBOLS : SYMBOLS + PLACES], 1)
    return attention.transpose(0, 2, 1) @ columns[..., :SYMBOLS], softmax(columns[..., SYMBOLS + PLACES :].mean(1))


def sharpness(logits: Array) -> Array:
    """For one strip or for each: the mean probability of each place's likeliest symbol."""
    return softmax(logits).max(-1).mean(-1)  # type: ignore[no-any-return]


def place_positions(columns: Array) -> Array:
    """For one strip: the middle of each place, as a share of its length."""
    attention = softmax(columns[:, SYMBOLS : SYMBOLS + PLACES], 0)
    middles: Array = (np.arange(len(columns)) + 0.5) @ attention
    return middles / len(columns)


def turned(logits: Array) -> Array:
    """The same evidence, for the strip turned over."""
    return np.roll(logits[::-1], 10, axis=1)


def spelt(symbols: list[int]) -> str | None:
    """The code that twelve symbols spell either way up, if its parity pattern and check digit hold."""
    if symbols[0] >= 10:  # a code's first symbol is never reversed, and its last always is when upside down
        symbols = [(symbol + 10) % SYMBOLS for symbol in reversed(symbols)]
    parity = "".join(str(symbol // 10) for symbol in symbols)
    if parity[:6] not in PARITIES or "1" in parity[6:]:
        return None
    gtin = f"{PARITIES.index(parity[:6])}{''.join(str(symbol % 10) for symbol in symbols)}"
    return gtin if check_digit(gtin[:-1]) == gtin[-1] else None


def plain_reading(logits: Array) -> Reading | None:
    """The code that the likeliest symbols spell, if it is valid. Its fit is the least that its posterior can be."""
    if not (gtin := spelt(logits.argmax(1).tolist())):
        return None
    fit = math.prod(softmax(logits).max(1).tolist())
    return Reading(gtin, fit, fit)


def likeliest(logits: Array) -> Reading:
    """The most probable code among those whose parity pattern and check digit hold, either way up."""
    logits = logits.astype(np.float64)
    probabilities = softmax(logits)
    # Direction and first digit x place x digit.
    tables = np.concatenate([one[_PLACE, _SYMBOL] for one in (probabilities, turned(probabilities))])
    # The chance that the weighted digit sum is 0 modulo 10, by a Fourier transform over the ten residues.
    waves = (tables.transpose(1, 0, 2) @ _WAVES).prod(0) * np.tile(_ROOTS, (2, 1))
    valid = np.maximum(waves.real.mean(1), 0)
    if plain := plain_reading(logits):
        gtin, fit = plain.gtin, plain.fit
    else:
        best = int(valid.argmax())
        gtin, fit = _best_path(tables[best], best % 10)
    return Reading(gtin, fit / max(valid.sum(), fit, 1e-300), fit)


def _best_path(table: Array, first: int) -> tuple[str, float]:
    """Viterbi over the residue of the weighted digit sum."""
    residues = np.arange(10)
    best, choices = (residues == first).astype(float), []
    for weight, row in zip(WEIGHTS, table, strict=True):
        options = best[(residues[:, None] - weight * residues) % 10] * row
        choices.append(options.argmax(1))
        best = options.max(1)
    digits, residue = "", 0
    for weight, choice in zip(WEIGHTS[::-1], choices[::-1], strict=True):
        digits = f"{choice[residue]}{digits}"
        residue = (residue - weight * choice[residue]) % 10
    return f"{first}{digits}", float(best[0])
