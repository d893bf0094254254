"""Replaces the report in a folder. What a user wrote or edited there is never lost."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from tood_bench.errors import UserError, some
from tood_bench.files import write_atomically

MANIFEST = ".report-files.json"
"""The files that reports have written, each with the hashes of what it may hold."""

Written = dict[str, list[str]]


def replace_report(out: Path, files: Mapping[str, bytes], *, is_whole: bool = True) -> None:
    """Only a whole report, with no filter, removes the files of results that are gone."""
    try:
        earlier, new = _read_manifest(out), {name: [_hash(content)] for name, content in files.items()}
        found = {name: _hash((out / name).read_bytes()) for name in {*(earlier or ()), *new} if (out / name).is_file()}
        if earlier is not None and (
            taken := [name for name in new if name in found.keys() - earlier and found[name] not in new[name]]
        ):
            raise UserError(
                f"{out} holds files that no report wrote there, and that this one would replace: {some(taken)}.\n"
                "Move them away, or choose another folder with --out."
            )
        earlier = earlier or {}
        edited = {name for name in found if found[name] not in earlier.get(name, []) + new.get(name, [])}
        for name in sorted(edited & set(new)):
            _set_aside(out / name, found[name])
        # Claimed before they are written, so that the next report can clear up after an interrupted one.
        _write_manifest(out, {name: earlier.get(name, []) + new.get(name, []) for name in {*earlier, *new}})
        stale = earlier.keys() - new.keys() - edited if is_whole else set()
        for name in stale:
            _remove(out, name)
        for name, content in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
        _write_manifest(out, {name: hashes for name, hashes in (earlier | new).items() if name not in stale})
    except OSError as error:
        raise UserError(f"The report cannot be written to {error.filename or out}: {error.strerror}.") from error


def _hash(content: bytes) -> str:
    """Line endings do not count, since git changes them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:8]


def _set_aside(path: Path, its_hash: str) -> None:
    aside = path.replace(path.with_suffix(f".edited-{its_hash}{path.suffix}"))
    logging.getLogger(__name__).warning(f"{path} had been edited. That version is now {aside.name}.")


def _read_manifest(out: Path) -> Written | None:
    """None if it is damaged. Any file then counts as edited."""
    if not (out / MANIFEST).exists():
        return {}
    try:
        listed = json.loads((out / MANIFEST).read_bytes())
        safe = [name for name in listed if not (PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts)]
        if isinstance(listed, dict):
            return {name: list(listed[name]) for name in safe}
    except ValueError, TypeError, RecursionError:
        return None
    # The first release kept names alone, and wrote them after the files.
    written = (out / MANIFEST).stat().st_mtime_ns
    paths = {name: out / name for name in safe if (out / name).is_file()}
    return {name: [_hash(path.read_bytes())] * (path.stat().st_mtime_ns <= written) for name, path in paths.items()}


def _write_manifest(out: Path, written: Written) -> None:
    write_atomically(out / MANIFEST, json.dumps(written, sort_keys=True).replace("], ", "],\n").encode())


def _remove(out: Path, name: str) -> None:
    (out / name).unlink(missing_ok=True)
    for parent in PurePosixPath(name).parents[:-1]:
        if (out / parent).is_dir() and not any((out / parent).iterdir()):
            (out / parent).rmdir()
