"""Adds an archive's files to a data root: each one whole or not at all, and none in place of another."""

import os
import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from tood_bench.data.download.archives import Archive
from tood_bench.data.download.transfer import Meter, check_disk, not_an_archive
from tood_bench.errors import UserError
from tood_bench.files import UNFINISHED

_BLOCK = 4096


class BadArchive(Exception):
    """Its message completes "the file is ..."."""


def unpack(file: Path, archive: Archive, root: Path, meter: Meter) -> list[Path]:
    """Returns the files that were there already with another size than the archive's."""
    if problem := not_an_archive(file):
        raise BadArchive(problem)
    try:
        with zipfile.ZipFile(file) as content:
            members = _members(content, archive, root)
            absent = {path: member for path, member in members.items() if not os.path.lexists(path)}
            folders = sorted({path.parent for path in absent})
            for folder in folders:
                check_inside(folder, root)
            blocks = sum(-(-member.file_size // _BLOCK) for member in absent.values())
            check_disk(root / archive.folder, blocks * _BLOCK, f"Unpacking {file.name}")
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)
            for done, (path, member) in enumerate(absent.items(), start=1):
                _write(content, member, path)
                meter(done, len(absent))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadArchive(f"damaged ({error})") from error
    kept = (path for path in members if path not in absent and path.is_file())
    return [path for path in kept if path.stat().st_size != members[path].file_size]


def check_inside(folder: Path, root: Path) -> None:
    if not (real := folder.resolve()).is_relative_to(root.resolve()):
        raise UserError(
            f"{folder} leads to {real} through a link, and nothing is unpacked outside the data root. "
            "Unpack the archive there yourself, or remove the link."
        )


def _members(content: zipfile.ZipFile, archive: Archive, root: Path) -> dict[Path, zipfile.ZipInfo]:
    """Each file under the path that it is to have. All are checked before any is written."""
    members, folder = {}, root / archive.folder
    for member in content.infolist():
        # Windows' rules know both separators, and drives.
        written = PureWindowsPath(member.filename)
        if written.anchor or ".." in written.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise BadArchive(f'unsafe: "{member.filename}" is a link, or lies outside its folder')
        if member.flag_bits & 1:
            raise BadArchive("encrypted")
        # The lists come in a wrapping folder, and so does a set that someone has zipped again.
        parts = written.parts[1:] if written.parts[:1] == (archive.name,) else written.parts
        if parts and parts[0] != "__MACOSX" and not member.filename.endswith(("/", "\\")):
            members[folder.joinpath(*parts)] = member
    return members


def _write(content: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    # Not `files.atomic`: a sync for each of 100,000 images is slow, and a fixed name leaves no litter after a kill.
    scratch = path.with_name(UNFINISHED)
    scratch.unlink(missing_ok=True)
    try:
        with content.open(member) as source, scratch.open("xb") as target:
            shutil.copyfileobj(source, target)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
    scratch.replace(path)
