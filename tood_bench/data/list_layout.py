"""How an image list is laid out: where its rows start, what separates their cells, and which cell holds what."""

import csv
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tood_bench.errors import UserError, some

IMAGE_SUFFIXES = (
    *(".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
    # Pillow may lack a decoder for some of these. They are then named as unreadable, and not left out in silence.
    *(".avif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jxl", ".pbm", ".pnm"),
)
MOST_LINES_TO_FIRST_IMAGE = 50
CELL_SEPARATORS = "\t,;|"
SEPARATORS = f" \xa0\ufeff{CELL_SEPARATORS}"
NUMBER = re.compile(r"(-?\d{1,9})(?:\.0+)?")

_NUMBERED = re.compile(rf'(.*[^{SEPARATORS}])[{SEPARATORS}]+"?(-?\d{{1,9}})(?:\.0+)?"?')
_NAMED = re.compile(rf'(?i)(.*?(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))}))"?[{SEPARATORS}]+(.+)')
_CLASS_WORD = re.compile(
    r"(true|gt|image|fine)?(label|class|classe|category|categorie|target|species|y|groundtruth)s?(id|idx|index|name|number|no)?"
)
_OTHER_WORD = re.compile(
    r"unnamed\d*|level\d|index|idx|(image|img|row)?id|no|row|\w*(split|fold|width|height|size|set)|(is)?(train|test|val)\w*"
)
_PATH_WORD = re.compile(r"(image|img|file|path|name)+s?")


@dataclass(frozen=True)
class Layout:
    start: int
    """The index of the first line that has an image."""
    separator: str | None = None
    """None where a line is a path and then a label, with whatever between them."""
    header: Sequence[str] = ()
    path_column: int = 0


def is_file(folder: Path, path: str) -> bool:
    return os.path.isfile(folder / path)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def is_image(folder: Path, path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES) or is_file(folder, path)


def is_comment(folder: Path, line: str) -> bool:
    """Only the disk can tell a comment from a name with #."""
    return line[0] == "#" and not is_file(folder, split_pair(line)[0])


def split_pair(line: str) -> tuple[str, str]:
    """A line's path, and its label or an empty string."""
    match = _NUMBERED.fullmatch(line)
    if not (match and match[1].rstrip('"').lower().endswith(IMAGE_SUFFIXES)) and not line.lower().endswith(
        IMAGE_SUFFIXES
    ):
        match = _NAMED.fullmatch(line) or match
    return (match[1].strip('"'), match[2].strip('"')) if match else (line.strip('"'), "")


def split_cells(line: str, separator: str) -> list[str]:
    line = line.strip(" \ufeff")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def find_layout(lines: Sequence[str], folder: Path) -> Layout | None:
    """From the first line with an image, and the header above it. None if there is no such line."""
    above: list[str] = []
    for start, written in enumerate(lines):
        if not (line := written.strip(SEPARATORS)):
            continue
        if not is_comment(folder, line):
            if layout := _layout_at(start, written, above, folder):
                return layout
            if len(above) >= MOST_LINES_TO_FIRST_IMAGE:
                break
        above = [*above[-MOST_LINES_TO_FIRST_IMAGE:], written]
    return None


def label_column(layout: Layout, columns: Sequence[Sequence[str]]) -> int:
    """The header's word for a class decides. Without one, it is the only column that can be one: no row numbers."""
    words = [_word(name) for name in layout.header] or [""] * len(columns)
    others = [
        column
        for column, cells in enumerate(columns)
        if column != layout.path_column and any(cells) and not cells[0].lower().endswith(IMAGE_SUFFIXES)
    ]
    kinds = {column: len(set(columns[column])) for column in others}
    if not (fitting := [column for column in others if _CLASS_WORD.fullmatch(words[column])]):
        fitting = [c for c in others if not layout.header or (layout.header[c] and not _OTHER_WORD.fullmatch(words[c]))]
        fitting = [c for c in fitting if not 1 < kinds[c] == len(columns[c]) or not NUMBER.fullmatch(columns[c][0])]
        fitting = [column for column in fitting if 1 < kinds[column] < len(columns[column])] or fitting
    if not fitting:
        raise UserError('has no column of classes. Add one, under the header "label".')
    called_label = [column for column in fitting if words[column] == "label"]
    chosen = (called_label or fitting)[0]
    alike = [c for c in fitting if len(set(zip(columns[c], columns[chosen], strict=True))) == kinds[c] == kinds[chosen]]
    if len(alike) < len(fitting) and len(called_label) != 1:
        named = [f'"{layout.header[column]}"' if layout.header else f"column {column + 1}" for column in fitting]
        raise UserError(f'may have its classes in {some(named)}. In a header, name the right column "label".')
    # Where a class has both a name and a number, the number is its label.
    return next((column for column in (chosen, *alike) if all(map(NUMBER.fullmatch, set(columns[column])))), chosen)


def _layout_at(start: int, written: str, above: Sequence[str], folder: Path) -> Layout | None:
    path, _ = split_pair(written.strip(SEPARATORS))
    splits = {separator: split_cells(written, separator) for separator in f"{CELL_SEPARATORS} "}
    # A path may hold a separator. Where the image is there, the disk tells how to split the line.
    is_found = any(is_file(folder, each) for each in (path, *itertools.chain(*splits.values())))
    for separator, cells in splits.items():
        images = [column for column, cell in enumerate(cells) if cell and is_image(folder, cell)]
        found = [column for column in images if is_file(folder, cells[column])]
        if len(cells) < 2 or not images or (is_found and not found):
            continue
        headers = (split_cells(line.lstrip("# "), separator) for line in reversed(above))
        header = next((each for each in headers if len(each) == len(cells) and sum(map(bool, each)) > 1), [])
        column = (found or images)[0]
        if not any(cells[:column]):
            is_one_name = separator == " " and not header and not any(map(NUMBER.fullmatch, cells))
            if is_one_name or max(sum(map(bool, each)) for each in (cells, header)) <= 2 > len(images):
                break
        elif not found and separator == " " and not NUMBER.fullmatch(cells[0]):
            break  # The spaces may be the path's own.
        return Layout(start, separator, header, _path_column(found or images, cells, header))
    return Layout(start) if is_image(folder, path) else None


def _path_column(images: Sequence[int], cells: Sequence[str], header: Sequence[str]) -> int:
    if len({cells[column] for column in images}) == 1:
        return images[0]
    for word in (re.compile("path"), _PATH_WORD):
        if len(named := [column for column in images if header and word.fullmatch(_word(header[column]))]) == 1:
            return named[0]
    shown = some([cells[column] for column in images])
    raise UserError(f'has several images on a line: {shown}. In a header, name the right column "path".')


def _word(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
