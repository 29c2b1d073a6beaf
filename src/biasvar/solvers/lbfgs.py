"""L-BFGS on many convex problems side by side, so that one matrix product serves them all.

scikit-learn stops its logistic regression at a loose tolerance, often well short of the optimum,
so the model that users get depends on the solver's path. This takes the steps of SciPy's L-BFGS-B
without bounds (Byrd et al. 1995, with the line search of Moré and Thuente 1994), and stops there.
"""

from __future__ import annotations

from collections.abc import Callable, Generator

import numpy as np
from numpy.typing import NDArray

Objective = Callable[[NDArray, NDArray], tuple[NDArray, NDArray]]
"""From points `(some, size)` and those problems' positions, to values and gradients."""

# SciPy's and scikit-learn's settings.
MEMORY, DECREASE, CURVATURE, TRIALS = 10, 1e-3, 0.9, 50
EPS = np.finfo(float).eps


def minimize(
    objective: Objective, problems: int, size: int, tol: float, max_iter: int
) -> tuple[NDArray, NDArray[np.bool_]]:
    """Each problem's last point `(problems, size)`, starting from 0, and whether it converged."""
    points, converged = np.zeros((problems, size)), np.zeros(problems, bool)
    active, x = np.arange(problems), points.copy()
    value, gradient = objective(x, active)
    history: list[tuple[NDArray, ...]] = []
    stalled = lost = np.zeros(problems, bool)
    for _ in range(max_iter):
        done = (np.abs(gradient).max(axis=1) <= tol) | stalled
        if (done | lost).any():
            converged[active[done & ~lost]] = True
            keep = ~(done | lost)
            active, x, value, gradient = active[keep], x[keep], value[keep], gradient[keep]
            history = [tuple(part[keep] for part in entry) for entry in history]
        if not len(active):
            break
        direction = _direction(gradient, history)
        step, new_value, new_gradient = _search(objective, active, x, value, gradient, direction)
        lost = step == 0
        stalled = value - new_value <= 64 * EPS * np.maximum(value, 1)
        moved, change = step[:, None] * direction, new_gradient - gradient
        history = [*history[1 - MEMORY :], (moved, change, np.vecdot(moved, change)[:, None])]
        x, value, gradient = x + moved, new_value, new_gradient
        points[active] = x
    return points, converged


def _direction(gradient: NDArray, history: list[tuple[NDArray, ...]]) -> NDArray:
    """The two-loop recursion. The first step has length 1."""
    if not history:
        return -gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
    direction, factors = -gradient, []
    for moved, change, curvature in reversed(history):
        factors.append(np.vecdot(moved, direction)[:, None] / curvature)
        direction -= factors[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / np.vecdot(change, change)[:, None]
    for moved, change, curvature in history:
        direction += (factors.pop() - np.vecdot(change, direction)[:, None] / curvature) * moved
    return direction


def _search(
    objective: Objective,
    active: NDArray,
    x: NDArray,
    value: NDArray,
    gradient: NDArray,
    direction: NDArray,
) -> tuple[NDArray, NDArray, NDArray]:
    """Steps that meet the strong Wolfe conditions (0 where none is found), and what is there."""
    slope = np.vecdot(gradient, direction)
    step, pending = np.ones(len(x)), np.arange(len(x))
    new_value, new_gradient = value.copy(), gradient.copy()
    searches: dict[int, Generator[float, tuple[float, float], None]] = {}
    for _ in range(TRIALS):
        f, g = objective(x[pending] + step[pending, None] * direction[pending], active[pending])
        d = np.vecdot(g, direction[pending])
        good = f <= value[pending] + DECREASE * step[pending] * slope[pending]
        good &= np.abs(d) <= -CURVATURE * slope[pending]
        new_value[pending[good]], new_gradient[pending[good]] = f[good], g[good]
        pending = pending[~good]
        if not len(pending):
            break
        with np.errstate(all="ignore"):
            for i, trial in zip(pending, zip(f[~good], d[~good], strict=True), strict=True):
                if i not in searches:
                    searches[i] = _trial_steps(value[i], slope[i])
                    next(searches[i])
                step[i] = searches[i].send(trial)
    step[pending] = 0
    return step, new_value, new_gradient


def _trial_steps(value: float, slope: float) -> Generator[float, tuple[float, float], None]:
    """Yield steps along a convex line, and be sent the value and the slope at each."""
    best, far, step, widths = 0.0, None, 1.0, [np.inf, np.inf]
    while True:
        f, d = yield step
        span = step - best
        theta = 3 * (value - f) / span + slope + d
        gamma = np.sign(span) * np.sqrt(max(theta**2 - slope * d, 0))
        cubic = best + span * (gamma - slope + theta) / (2 * gamma - slope + d)
        secant = step - span * d / (d - slope)
        if f > value:
            quadratic = best + span * slope / ((value - f) / span + slope) / 2
            nearer = abs(cubic - best) < abs(quadratic - best)
            far, step = step, cubic if nearer else (cubic + quadratic) / 2
        else:
            if d * slope < 0:
                far, new = best, max(cubic, secant, key=lambda s: abs(s - step))
            elif far is None:
                new = step + 4 * span
            else:
                ahead = (s for s in (cubic, secant) if (s - step) * span > 0)
                new = min([step + 0.66 * (far - step), *ahead], key=lambda s: abs(s - step))
            best, value, slope, step = step, f, d, new
        if far is not None:
            widths.append(abs(far - best))
            if widths[-1] >= 0.66 * widths[-3] or not np.isfinite(step):
                step = (best + far) / 2
