"""Replaces the report in a folder, and touches nothing else there."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from tood_bench.errors import UserError, some
from tood_bench.files import write_atomically

MANIFEST = ".report-files.json"
"""Lists the files that reports have written, which are the only ones that a report may replace or remove."""


def replace_report(out: Path, files: Mapping[str, bytes]) -> None:
    try:
        earlier = _read_manifest(out)
        _refuse_to_overwrite(out, {name: content for name, content in files.items() if name not in earlier})
        # Claimed before they are written, so that the next report can clear up after an interrupted one.
        _write_manifest(out, earlier | set(files))
        for name in earlier - set(files):
            _remove(out, name)
        for name, content in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
        _write_manifest(out, files)
    except OSError as error:
        raise UserError(f"The report cannot be written to {error.filename or out}: {error.strerror}.") from error


def _refuse_to_overwrite(out: Path, new: Mapping[str, bytes]) -> None:
    taken = [name for name, content in new.items() if (out / name).exists() and (out / name).read_bytes() != content]
    if taken:
        raise UserError(
            f"{out} holds files that no report wrote there, and that this one would replace: {some(taken)}.\n"
            "Move them away, or choose another folder with --out."
        )


def _read_manifest(out: Path) -> set[str]:
    if not (out / MANIFEST).exists():
        return set()
    try:
        paths = [PurePosixPath(name) for name in json.loads((out / MANIFEST).read_bytes())]
    except (ValueError, TypeError):
        raise UserError(f"{out / MANIFEST} is damaged. Delete it, and the old report with it.") from None
    return {str(path) for path in paths if not path.is_absolute() and ".." not in path.parts}


def _write_manifest(out: Path, names: Collection[str]) -> None:
    write_atomically(out / MANIFEST, json.dumps(sorted(names), indent=0).encode())


def _remove(out: Path, name: str) -> None:
    (out / name).unlink(missing_ok=True)
    for parent in PurePosixPath(name).parents[:-1]:
        if (out / parent).is_dir() and not any((out / parent).iterdir()):
            (out / parent).rmdir()
