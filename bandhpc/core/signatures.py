"""Whether user code would take a call, told without making it."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from typing import Any


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return _signature(function, follow_wrapped=True).parameters


def _signature(function: Callable[..., Any], *, follow_wrapped: bool) -> inspect.Signature:
    """Annotations may name what only a type checker imports, so they are not evaluated."""
    return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.STRING)


def call_mismatch(
    function: Callable[..., Any], positional: Iterable[str], keywords: Iterable[str] = ()
) -> str | None:
    """Its signature as text, if these arguments do not fit that."""
    try:
        signature = _signature(function, follow_wrapped=False)
    except ValueError, TypeError:  # compiled code need not have one
        return None
    try:
        signature.bind(*positional, **dict.fromkeys(keywords))
    except TypeError:
        return str(signature)
    return None
