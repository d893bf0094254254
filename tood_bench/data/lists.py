"""The paths and labels of an image list, as people and programs save one."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tood_bench.data.list_layout import (
    IMAGE_SUFFIXES,
    MOST_LINES_TO_FIRST_IMAGE,
    NUMBER,
    SEPARATORS,
    Layout,
    find_layout,
    is_comment,
    is_image,
    label_column,
    split_cells,
    split_pair,
)
from tood_bench.errors import UserError
from tood_bench.outputs import Integers

LARGEST_LIST_BYTES = 2**30
LONGEST_LINE = 4096

_NO_CLASS = re.compile(r"(?i)|[-?]|#?n/?a|<na>|nan|null|-\d+|[-+]?\d*[.,]\d+(e[-+]?\d+)?|\d+[\t,;|].*|[\[{].*")
_SUMMARY = re.compile(r'(?i)"?((grand |sub ?)?totals?|sum|count|mean|average)\b[^/]*')
_PATH_LIKE = re.compile(r"[^\s/]+(/\S+|\.\w{2,4})")

Row = tuple[int, str, str]
"""A line's number, its path and its label."""


@dataclass(frozen=True)
class ImageList:
    paths: list[str]
    labels: Integers
    """The numbers in the list, or else indexes into `names`. In an OOD list, -1."""
    names: tuple[str, ...] = ()

    def written_labels(self) -> list[str]:
        """Each label once, as text, in the order of their numbers."""
        return list(self.names) or [str(label) for label in np.unique(self.labels)]


class _BadLine(Exception):
    """Holds the number of a line that is no image with a label."""


def parse_list(file: Path, folder: Path, *, is_ood: bool) -> ImageList:
    """An OOD list may leave its labels out."""
    lines = _lines(file)
    try:
        return _parse(lines, folder, is_ood)
    except _BadLine as bad:
        (number,) = bad.args
        wanted = "an image's path, with or without a label" if is_ood else "an image followed by its class"
        line = lines[number - 1].strip(SEPARATORS)[:80]
        raise UserError(f'{file}, line {number}: "{line}" is not {wanted}, as in "cat/1.png 3".') from None
    except UserError as error:
        raise UserError(f"{file}{',' if str(error).startswith('line') else ''} {error}") from None


def _lines(file: Path) -> list[str]:
    if file.stat().st_size > LARGEST_LIST_BYTES:
        raise UserError(f"{file} is too large for an image list: the limit is 1 GiB.")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    lines = text.replace("\\", "/").split("\n")
    if "\0" in text or max(map(len, lines)) > LONGEST_LINE:
        number = next(n for n, line in enumerate(lines, start=1) if len(line) > LONGEST_LINE or "\0" in line)
        raise UserError(f"{file}, line {number}, is not UTF-8 text of at most {LONGEST_LINE:,} characters.")
    return lines


def _parse(lines: list[str], folder: Path, is_ood: bool) -> ImageList:
    if not (layout := find_layout(lines, folder)):
        raise UserError(
            f"lists no images in its first {MOST_LINES_TO_FIRST_IMAGE} lines. A path needs its suffix, such as .png."
        )
    rows = _cell_rows(lines, layout, folder, is_ood) if layout.separator else _pair_rows(lines, layout, folder)
    line_of: dict[str, int] = {}
    first_line_of: dict[str, int] = {}
    paths, labels = [], []
    for number, path, label in rows:
        path = path.removeprefix("./")
        if (first := line_of.setdefault(os.path.normpath(path), number)) != number:
            raise UserError(f"line {number}: {path} is already on line {first}.")
        first_line_of.setdefault(label, number)
        paths.append(path)
        labels.append(label)
    _check_titles(lines, layout, paths[0], is_ood)
    if is_ood:
        return ImageList(paths, np.full(len(paths), -1))
    names, label_of = _classes(first_line_of)
    return ImageList(paths, np.array([label_of[label] for label in labels]), names)


def _pair_rows(lines: Sequence[str], layout: Layout, folder: Path) -> Iterator[Row]:
    above = {line.strip(SEPARATORS) for line in lines[: layout.start]}
    for number, written in enumerate(lines[layout.start :], start=layout.start + 1):
        if not (line := written.strip(SEPARATORS)) or is_comment(folder, line):
            continue
        path, label = split_pair(line)
        if is_image(folder, path):
            yield number, path, label
        elif line not in above and not _SUMMARY.fullmatch(line):  # Joined exports repeat their header.
            raise _BadLine(number)


def _cell_rows(lines: Sequence[str], layout: Layout, folder: Path, is_ood: bool) -> Iterator[Row]:
    assert layout.separator is not None
    above = {line.strip(SEPARATORS) for line in lines[: layout.start]}
    body = (
        written.strip(" \ufeff") + "\n" if (line := written.strip(SEPARATORS)) and not is_comment(folder, line) else ""
        for written in lines[layout.start :]
    )
    reader = csv.reader(body, delimiter=layout.separator, skipinitialspace=True, strict=True)
    numbers: list[int] = []
    rows: list[list[str]] = []
    number, width = layout.start, len(layout.header)
    try:
        for written in reader:
            number, cells = layout.start + reader.line_num, [cell.strip() for cell in written]
            if not cells:
                continue
            if len(cells) <= layout.path_column or not is_image(folder, cells[layout.path_column]):
                if (line := lines[number - 1].strip(SEPARATORS)) in above or _SUMMARY.fullmatch(line):
                    continue
                raise _BadLine(number)
            width = width or len(cells)
            if any(cells[width:]):
                raise UserError(
                    f"line {number}, has more than {width} cells. Put cells that hold a separator in quotes."
                )
            numbers.append(number)
            rows.append(cells[:width] + [""] * (width - len(cells)))
    except csv.Error as error:
        raise UserError(f"line {number + 1}, cannot be read ({error}). Look for a stray quotation mark.") from None
    if not rows:
        raise _BadLine(layout.start + 1)
    columns = list(zip(*rows, strict=True))
    labels = [""] * len(rows) if is_ood else columns[label_column(layout, columns)]
    return zip(numbers, columns[layout.path_column], labels, strict=True)


def _check_titles(lines: Sequence[str], layout: Layout, first_path: str, is_ood: bool) -> None:
    """A first row whose path has a wrong suffix must not pass for a title."""
    top_folder = first_path[: first_path.find("/", 1) + 1]
    for number, written in enumerate(lines[: layout.start], start=1):
        if not (line := written.strip(SEPARATORS)) or line[0] == "#":
            continue
        for cells in (split_cells(line, separator) for separator in layout.separator or SEPARATORS):
            path = cells[layout.path_column] if layout.path_column < len(cells) else ""
            is_row = len(cells) <= 2 if not layout.separator else len(cells) > 1
            is_labelled = (
                (is_ood and len(cells) == 1) or (len(cells) > 1 and "/" in path) or NUMBER.fullmatch(cells[-1])
            )
            if (top_folder and path.startswith(top_folder)) or (is_row and is_labelled and _PATH_LIKE.fullmatch(path)):
                raise _BadLine(number)


def _classes(first_line_of: dict[str, int]) -> tuple[tuple[str, ...], dict[str, int]]:
    """The names, unless all labels are numbers, and the number of each label."""
    numbers = {label: int(match[1]) for label in first_line_of if (match := NUMBER.fullmatch(label))}
    words = [label for label in first_line_of if label not in numbers]
    # Among numbers, one word is a slip or stands for "unknown". Several are names, as in a set of characters.
    is_stray = bool(numbers) and len(words) == 1
    for label, line in first_line_of.items():
        if label in numbers:
            is_bad = numbers[label] < 0
        else:
            is_bad = is_stray or bool(_NO_CLASS.fullmatch(label)) or label.lower().endswith(IMAGE_SUFFIXES)
        if is_bad:
            raise _BadLine(line)
    if not words:
        return (), numbers
    names = tuple(sorted(first_line_of))
    return names, {name: label for label, name in enumerate(names)}
