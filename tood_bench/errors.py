"""Mistakes that the user can mend, and the wording that they share."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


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


class Problems:
    """Gathers mistakes, so that a user learns of all of them at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.messages += str(error).splitlines()

    def raise_any(self) -> None:
        if self.messages:
            raise UserError("\n".join(dict.fromkeys(self.messages)))


@contextmanager
def located(where: str) -> Iterator[None]:
    """Say on each line of a mistake where it is."""
    try:
        yield
    except UserError as error:
        raise UserError("\n".join(f"{where}: {line}" for line in str(error).splitlines())) from error.__cause__
