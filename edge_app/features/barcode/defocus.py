"""Reading an out-of-focus code by modelling its blur.

The network's guess gives a first set of bars. The lens's blur and the strip's geometry are fitted to them, the bars
are chosen again under that blur, and so on. Neither parity nor the check digit has a say in the choice, so both are
left to vouch for the result.
"""

from dataclasses import dataclass

import numpy as np

from edge_app.core.arrays import Array
from edge_app.features.barcode.symbols import MIDDLES, PLACES, RUNS, SYMBOLS

MODULES = 95
"""The width of an EAN-13, in its narrowest bars."""
GUARD_BARS = (0, 2, 46, 48, 92, 94)
"""The modules at which the two bars of the left, middle and right guards start."""
QUIET_MODULES = 2.5
"""This much of the paper beyond each end is fitted too, which fixes the level of white."""
LEAST_SAMPLES_A_MODULE = 2
TAPS = np.arange(-5, 5.1, 0.5)
"""Where the blur is sampled, in modules."""
ROUNDS, STEPS = 4, 3
"""The bars are chosen up to `ROUNDS` times, each after `STEPS` steps of fitting. A real code settles by then."""
MOST_SHIFT, MOST_SPREAD = 1, 0.35
"""Modules: how far one step may move the bars, and how far ink may widen or narrow a bar on each side."""
MOST_GAIN_CHANGE = 0.3
"""The share by which one step may change the contrast."""
RIDGE = 1e-5
"""Added to the normal equations as a share of their diagonal, since neighbouring taps are nearly alike."""
FINE_STEP = 0.125
"""Modules between the points at which the sharp bars are drawn."""
_FINE = np.arange(-16, MODULES + 16, FINE_STEP)


def _edges() -> tuple[Array, Array]:
    """Where bars start and end, as 1 among the 2 x 96 possible edges: for each place and symbol, and for the guards."""
    symbols, guards = np.zeros((PLACES, SYMBOLS, 2, MODULES + 1)), np.zeros((2, MODULES + 1))
    for place, middle in enumerate(MIDDLES):
        for symbol in range(SYMBOLS):
            runs = [int(run) for run in RUNS[symbol % 10][:: -1 if symbol >= 10 else 1]]
            cuts = (int(middle - 3.5) + np.cumsum([0, *runs]))[int(place < 6) :][:4]
            symbols[place, symbol, [0, 1, 0, 1], cuts] = 1
    for start in GUARD_BARS:
        guards[[0, 1], [start, start + 1]] = 1
    return symbols.reshape(PLACES, SYMBOLS, -1), guards.ravel()


_SYMBOL_EDGES, _GUARD_EDGES = _edges()
_SYMBOL_EDGE_NUMBERS = np.nonzero(_SYMBOL_EDGES)[2].reshape(PLACES, SYMBOLS, 4).transpose(2, 0, 1)


@dataclass(frozen=True)
class Fit:
    """The symbols that best explain a blurred strip, and how well they do."""

    symbols: Array
    misfit: float
    """The error that is left, as a share of the profile's own variation."""
    margin: float
    """How much the best other choice of any one symbol would add to the squared error, as a share of it."""


def fit_bars(profile: Array, places: Array, symbols: Array) -> Fit | None:
    """`profile` is light across the strip, and `places` are the middles of the symbols as shares of its length."""
    across = (np.arange(len(profile)) + 0.5) / len(profile) * 2 - 1
    if not (np.diff(places) > 0).all():
        return None
    powers = across[:, None] ** np.arange(5)
    modules = powers[:, :3] @ np.polynomial.polynomial.polyfit(places * 2 - 1, MIDDLES, 2)
    inside = (modules > -QUIET_MODULES) & (modules < MODULES + QUIET_MODULES)
    if inside.sum() < LEAST_SAMPLES_A_MODULE * MODULES:
        return None
    model = _BlurModel(profile[inside], powers[inside], modules[inside])
    for _ in range(ROUNDS):
        for _ in range(STEPS):
            error = model.improve(symbols)
        before = symbols
        symbols, margin = model.choose()
        if np.array_equal(before, symbols):
            return Fit(symbols, float(np.sqrt(error / len(model.light)) / model.light.std()), margin / error)
    return None


class _BlurModel:
    """Light = paper - gain x (bars, widened by the ink's spread and blurred), with paper and gain varying smoothly."""

    def __init__(self, light: Array, powers: Array, modules: Array):
        self.light, self._powers, self._modules = light, powers, modules
        self._spread, self._gain = 0.0, np.ones(len(light))
        self._blur, self._paper = np.zeros(len(TAPS)), np.zeros(len(light))

    def _edge_places(self) -> Array:
        return np.concatenate([np.arange(MODULES + 1) - self._spread, np.arange(MODULES + 1) + self._spread])

    def improve(self, symbols: Array) -> float:
        """Solve for the blur, take a Gauss-Newton step in the rest, and return the squared error."""
        edges = self._edge_places()[(_SYMBOL_EDGES[np.arange(PLACES), symbols].sum(0) + _GUARD_EDGES) > 0]
        # Each edge is a ramp half a module wide, and each sum of ramps counts the edges passed.
        starts, ends = (
            np.interp(_FINE, (part[:, None] + (-0.25, 0.25)).ravel(), np.arange(1, 2 * len(part) + 1) // 2)
            for part in edges.reshape(2, -1)
        )
        shifted = self._modules[:, None] - TAPS
        basis = np.hstack([-np.interp(shifted, _FINE, starts - ends) * self._gain[:, None], self._powers[:, :3]])
        weights = _solve(basis, self.light)
        self._blur, self._paper = weights[: len(TAPS)], self._powers[:, :3] @ weights[len(TAPS) :]
        ink = self._paper - basis @ weights
        blur = np.zeros(4 * len(TAPS) - 3)
        blur[::4] = self._blur  # the taps lie on every fourth point of the fine grid
        rising = np.convolve(blur, (4, 0, -4))
        slope, widening = (
            -np.interp(self._modules, _FINE, np.convolve(one, rising, "same")) * self._gain
            for one in (starts - ends, starts + ends)
        )
        moves = np.column_stack([slope[:, None] * self._powers[:, 1:], widening, -ink[:, None] * self._powers[:, 1:3]])
        error = self.light - basis @ weights
        # Four terms of the geometry, one of the ink's spread, two of the gain, and then the blur's.
        step = _solve(np.hstack([moves, basis]), error)
        self._modules = self._modules + (self._powers[:, 1:] @ step[:4]).clip(-MOST_SHIFT, MOST_SHIFT)
        self._spread = float(np.clip(self._spread + step[4], -MOST_SPREAD, MOST_SPREAD))
        self._gain = self._gain * (1 + (self._powers[:, 1:3] @ step[5:7]).clip(-MOST_GAIN_CHANGE, MOST_GAIN_CHANGE))
        return float(error @ error)

    def choose(self) -> tuple[Array, float]:
        """The symbols that best explain the light, by Viterbi, since blur joins each only to its neighbours."""
        reach = np.arange(-7, 7, FINE_STEP)
        step = np.clip((reach[:, None] - TAPS) * 2 + 0.5, 0, 1) @ self._blur
        responses = np.interp(self._modules - self._edge_places()[:, None], reach, step) * self._gain
        responses = responses.astype(np.float32)
        responses[MODULES + 1 :] *= -1
        inks = responses[_SYMBOL_EDGE_NUMBERS].sum(0)
        wanted = self._paper - self.light - _GUARD_EDGES @ responses
        # The squared error splits into a term for each symbol and a term for each pair of neighbours.
        own = np.einsum("psx,psx->ps", inks, inks) - 2 * inks @ wanted
        pairs = 2 * inks[:-1] @ inks[1:].transpose(0, 2, 1)
        forward, backward = [own[0]], [np.zeros(SYMBOLS)]
        for place in range(1, PLACES):
            forward.append(own[place] + (forward[-1][:, None] + pairs[place - 1]).min(0))
            backward.insert(0, (pairs[-place] + own[-place] + backward[0]).min(1))
        totals = np.add(forward, backward)
        best, second = np.sort(totals)[:, :2].T
        return totals.argmin(1), float((second - best).min())


def _solve(basis: Array, target: Array) -> Array:
    gram = basis.T @ basis
    return np.linalg.solve(gram + np.diag(gram.diagonal() * RIDGE + 1e-9), basis.T @ target)
