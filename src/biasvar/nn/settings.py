"""Checks on the numbers and the device that a network is given."""

from numbers import Real

import torch

from biasvar.errors import BiasvarError


def number(name: str, value: object, *, zero: bool, below: float = float("inf")) -> float:
    """A positive number that is less than `below`; 0 passes only with `zero`."""
    if isinstance(value, Real) and (0 < float(value) < below or (zero and value == 0)):
        return float(value)
    lower = "of at least 0" if zero else "above 0"
    upper = f" and below {below:g}" if below < float("inf") else ""
    raise BiasvarError(f"{name} is {value!r}. Give a number {lower}{upper}.")


def find_device(name: str | torch.device) -> torch.device:
    """The device of that name. `"auto"` is a CUDA GPU where there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise BiasvarError(
            f"device {name!r} can't be used ({str(error).splitlines()[0]}). Give 'auto' or 'cpu'."
        ) from error
