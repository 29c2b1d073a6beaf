"""scikit-learn's own settings, under which biasvar's models run whatever the user has set."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from sklearn import config_context, get_config


@cache
def default_config() -> dict[str, Any]:
    """`set_config` holds for one thread, so a new thread sees the defaults."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(get_config).result()


def default_settings() -> Any:
    """For a `with` block."""
    return config_context(**default_config())
