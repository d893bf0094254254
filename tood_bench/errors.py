"""Mistakes that the user can mend, and the wording that they share."""

import difflib
from collections.abc import Iterable, Sequence


class UserError(ValueError):
    """The command line shows its message alone, with no traceback."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or all of them if none is near."""
    choices = sorted(choices)
    if nearest := difflib.get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"The choices are: {', '.join(choices)}." if choices else "It has none."


def some(items: Sequence[object], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(str(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"
