"""Gets what a data root lacks of a benchmark. A root that lacks nothing is only read."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from tood_bench.data.benchmarks import Benchmark
from tood_bench.data.download.advice import imagenet_advice
from tood_bench.data.download.archives import DOWNLOADS, LISTS, Archive, archive_of
from tood_bench.data.download.transfer import DiskTooSmall, Meter, TransferFailed, fetch
from tood_bench.data.download.unpacking import BadArchive, check_inside, unpack
from tood_bench.data.inventory import take_stock
from tood_bench.errors import UserError, some


@dataclass(frozen=True)
class Downloader:
    root: Path
    mirror: str | None
    meter: Callable[[str], Meter]
    """Given what is about to be done, shows a bar for it."""
    note: Callable[[str], None]

    def complete(self, benchmark: Benchmark) -> None:
        """Tries every archive before it complains, so that all can be fetched by hand in one go."""
        lists = [self.root / benchmark.list_file(name) for name in benchmark.lists]
        self._supply(LISTS, [str(file) for file in lists if not file.is_file()], len(lists))

        states = [take_stock(benchmark, self.root, name) for name in benchmark.lists]
        problems = [f"{state.fault} Delete the list to get the official one." for state in states if state.fault]
        for archive in dict.fromkeys(archive_of(benchmark, state.name) for state in states):
            served = [state for state in states if archive_of(benchmark, state.name) == archive]
            missing = [file for state in served for file in state.missing]
            try:
                if archive:
                    self._supply(archive, missing, sum(len(state.listing or ()) for state in served))
                elif missing:
                    problems.append(f"{len(missing):,} training images are missing. {imagenet_advice(self.root)}")
            except DiskTooSmall as error:
                raise UserError("\n".join([*problems, str(error)])) from None
            except UserError as error:
                problems.append(str(error))
        for state in states:
            if state.wrong_length:
                self.note(f"{state.wrong_length} It is kept. Delete it to get the official one.")
        if problems:
            raise UserError("\n".join(problems))

    def _supply(self, archive: Archive, missing: Sequence[str], listed: int) -> None:
        ours = archive.downloaded(self.root)
        # An unpacking can be cut short after the last file that this benchmark needs.
        if not missing and not (ours.exists() and os.access(ours.parent, os.W_OK)):
            return
        check_inside(self.root / archive.folder, self.root)
        with self._writing(archive):
            file = archive.fetched_by_hand(self.root) or ours
            if not file.exists():
                self._fetch(archive, len(missing) / max(listed, 1))
            self._unpack(archive, file)
            if lacking := [path for path in missing if not Path(path).is_file()]:
                # The archive stays, or each call would download it again to the same end.
                raise UserError(f"{file} lacks {some(lacking, 2)}. Delete it to download it anew.")
            if ours.parent.exists():
                shutil.rmtree(ours.parent)
            if file != ours:
                self.note(f"{file} is unpacked. You can delete it.")

    def _fetch(self, archive: Archive, share: float) -> None:
        meter = self.meter(f"Downloading {archive.file_name}")
        try:
            fetch(archive.address(self.mirror), archive.downloaded(self.root), meter, share_to_unpack=share)
        except TransferFailed as failure:
            raise UserError(f"{archive.file_name} was not downloaded: {failure}.\n{self._advice(archive)}") from None

    def _unpack(self, archive: Archive, file: Path) -> None:
        try:
            differing = unpack(file, archive, self.root, self.meter(f"Unpacking {archive.file_name}"))
        except BadArchive as problem:
            if file != archive.downloaded(self.root):
                raise UserError(f"{file} is {problem}. Delete it.\n{self._advice(archive)}") from None
            file.unlink()
            raise UserError(f"The download of {file.name} is {problem}.\n{self._advice(archive)}") from None
        if differing:
            self.note(f"These differ from the files in {archive.file_name}, and are kept: {some(differing, 3)}")

    def _advice(self, archive: Archive) -> str:
        address = archive.address(self.mirror)
        return f"  Run the command again, or first fetch {address} by hand into {self.root}, as {archive.file_name}."

    @contextmanager
    def _writing(self, archive: Archive) -> Iterator[None]:
        try:
            (self.root / DOWNLOADS).mkdir(parents=True, exist_ok=True)
            with FileLock(self.root / DOWNLOADS / f"{archive.name}.lock", timeout=0):
                yield
        except Timeout:
            raise UserError(f"Another command is getting {archive.file_name}. Try again when it has ended.") from None
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
            raise UserError(
                f"{self.root / archive.folder} is incomplete, and cannot be added to: {error.filename}: "
                f"{error.strerror}. Choose a --data-root that you can write to."
            ) from None
