"""Whether user code would take a call, told without making it."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any


def call_mismatch(
    function: Callable[..., Any], positional: Iterable[str], keywords: Iterable[str] = ()
) -> str | None:
    """Its signature as text, if these arguments do not fit that."""
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (ValueError, TypeError):  # compiled code need not have one
        return None
    try:
        signature.bind(*positional, **dict.fromkeys(keywords))
    except TypeError:
        return str(signature)
    return None
