"""One archive, from its address to the disk, through gdown."""

import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from tood_bench.errors import UserError

RETRIES = 3
SILENT_SECONDS = 60
_LONGEST_REASON = 300
_FRESH = "fresh"

Meter = Callable[[int, int | None], None]
"""Is told how much is done, and of how much, where that is known."""


class TransferFailed(Exception):
    """Its message is the reason, in one line."""


class DiskTooSmall(UserError):
    pass


def check_disk(folder: Path, needed: int, purpose: str) -> None:
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise DiskTooSmall(
            f"{purpose} needs {needed / 1e6:,.0f} MB on the disk of {folder}, which has {free / 1e6:,.0f} MB free. "
            "Free some, or choose another --data-root."
        )


def fetch(address: str, file: Path, meter: Meter, *, share_to_unpack: float) -> None:
    """`file` appears only as a whole zip archive. What arrived before a cut-off is kept beside it, to resume from."""
    is_checked = False

    def advance(done: int, total: int | None) -> None:
        nonlocal is_checked
        # Only the server knows the size. Images hardly compress, so they take about as much again when unpacked.
        if total and not is_checked:
            is_checked = True
            check_disk(file.parent, total - done + int(total * share_to_unpack), f"{file.name}, with its images,")
        meter(done, total)

    _keep_longest_part(file.parent)
    kept = _bytes_in(file.parent)
    try:
        _receive(address, file.parent, file, advance)
    except TransferFailed:
        if not kept or _bytes_in(file.parent) != kept:
            raise
        # The server may be down, or unable to resume. Only a fresh request tells, so the part stays until one succeeds.
        try:
            _receive(address, file.parent / _FRESH, file, advance)
        finally:
            _keep_longest_part(file.parent)


def _receive(address: str, folder: Path, file: Path, advance: Meter) -> None:
    # Under another name until it is checked, since gdown takes any answer of a mirror for the file.
    arrived = folder / f"{file.stem}.arrived"
    _download(address, arrived, advance)
    if problem := not_an_archive(arrived):
        arrived.unlink()
        raise TransferFailed(f"what arrived is {problem}")
    for part in _files_in(file.parent):
        if part != arrived:
            part.unlink()
    arrived.replace(file)


def _keep_longest_part(folder: Path) -> None:
    """Of an old part and that of a fresh request, the next call resumes from the longer."""
    if not (fresh := folder / _FRESH).is_dir():
        return
    if _bytes_in(fresh) > _bytes_in(folder):
        for part in _files_in(folder):
            part.unlink()
        for part in _files_in(fresh):
            part.replace(folder / part.name)
    shutil.rmtree(fresh)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.is_file()]


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in _files_in(folder))


def not_an_archive(file: Path) -> str | None:
    """What a file is, if it is not a zip archive."""
    if zipfile.is_zipfile(file):
        return None
    with file.open("rb") as content:
        start = content.read(512).lstrip()
    if start.startswith(b"<"):
        return "a web page, not the archive"
    return "cut off" if start.startswith(b"PK") else "not a zip archive"


def _download(address: str, file: Path, advance: Meter) -> None:
    import gdown
    from gdown.exceptions import DownloadError

    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        gdown.download(
            address, str(file), quiet=True, resume=True, progress=advance, timeout=SILENT_SECONDS, retries=RETRIES
        )
    except (DownloadError, OSError) as error:
        if getattr(error, "errno", None):  # The disk's errors have a number, and those of requests have none.
            raise
        # What follows these words is advice for gdown's own command line.
        reason = str(error).partition("You may still be able")[0].partition("The received bytes are kept")[0]
        raise TransferFailed(" ".join(reason.split())[:_LONGEST_REASON].rstrip(".")) from error
