import errno
import shutil
import stat
import zipfile
from pathlib import Path
from types import SimpleNamespace

import gdown
import numpy as np
import pytest
from data.made_roots import archives, contents, encoded, list_text, noise, times, write, zipped
from filelock import FileLock

from tood_bench.cli import Stopped
from tood_bench.data.benchmarks import OPENOOD
from tood_bench.data.download import transfer, unpacking
from tood_bench.data.download.archives import DRIVE_IDS, archive_of

pytestmark = pytest.mark.usefixtures("small_official_lists")

REFUSAL = b"<!DOCTYPE html><html><title>Quota exceeded</title></html>"
SVHN = "images_classic/svhn"


@pytest.fixture
def download(command, mirror):
    def run(root, name="cifar10"):
        mirror.requests.clear()
        return command("data", "download", name, "--data-root", root, "--mirror", mirror.address)

    return run


@pytest.fixture
def lacking(root):
    """A root that lacks SVHN's images alone."""
    shutil.rmtree(root / SVHN)
    return root


@pytest.fixture
def svhn(files):
    return {path.removeprefix(f"{SVHN}/"): content for path, content in files.items() if path.startswith(SVHN)}


@pytest.fixture
def cut_off(mirror, svhn):
    """gdown writes 512 KiB at a time, so a smaller archive would leave nothing to resume from."""
    padding = {"__MACOSX/padding": np.random.default_rng(0).bytes(2**20)}
    mirror.files["svhn.zip"], mirror.cut_once["svhn.zip"] = zipped(svhn | padding), 2**19


def test_an_empty_root_gets_every_file_and_each_archive_once(tmp_path, download, mirror, files):
    status, printed = download(tmp_path / "new", "CIFAR-10")
    assert status == 0
    assert contents(tmp_path / "new") == files
    assert sorted(name for name, _ in mirror.requests) == sorted(mirror.files)
    assert "Downloading svhn.zip" in printed


def test_a_whole_root_is_only_read(root, download, mirror):
    before = times(root)
    assert download(root)[0] == 0
    assert (times(root), mirror.requests) == (before, [])


def test_only_what_is_missing_is_fetched_and_nothing_is_overwritten(root, download, mirror, files):
    short = list_text([("mnist/test/0.jpg", -1)])
    own = {f"{SVHN}/test/0.jpg": b"mine", "benchmark_imglist/cifar10/test_mnist.txt": short}
    write(root, own)
    (root / SVHN / "test/1.jpg").unlink()
    (root / "benchmark_imglist/cifar10/test_tin.txt").unlink()
    status, printed = download(root)
    assert (status, contents(root)) == (0, files | own)
    assert [name for name, _ in mirror.requests] == ["benchmark_imglist.zip", "svhn.zip"]
    assert f"differ from the files in svhn.zip, and are kept: {root / SVHN}/test/0.jpg" in printed
    assert "test_mnist.txt lists 1 images, and the official list 4" in printed


def test_a_stray_file_does_not_count_as_a_download(lacking, download, files):
    stray = {f"{SVHN}/notes.txt": b"stray"}
    assert download(write(lacking, stray))[0] == 0
    assert contents(lacking) == files | stray


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda whole: REFUSAL, "a web page, not the archive"),
        (lambda whole: whole[:1000], "cut off"),
        (lambda whole: b"", "not a zip archive"),
        (lambda whole: whole[:100] + bytes(50) + whole[150:], "damaged (Bad CRC-32"),
    ],
)
def test_a_bad_answer_completes_nothing_and_the_next_call_recovers(lacking, download, mirror, files, spoil, reason):
    before, whole = contents(lacking), mirror.files["svhn.zip"]
    mirror.files["svhn.zip"] = spoil(whole)
    status, printed = download(lacking)
    assert (status, contents(lacking)) == (1, before)
    assert reason in printed
    assert f"fetch {mirror.address}/svhn.zip by hand into {lacking}, as svhn.zip" in printed
    mirror.files["svhn.zip"] = whole
    assert (download(lacking)[0], contents(lacking)) == (0, files)


def test_every_failed_archive_is_named_and_the_others_are_unpacked(tmp_path, download, mirror, files):
    del mirror.files["tin.zip"], mirror.files["svhn.zip"]
    status, printed = download(tmp_path / "new")
    assert status == 1
    assert "tin.zip was not downloaded: 404" in printed
    assert "svhn.zip was not downloaded: 404" in printed
    assert contents(tmp_path / "new").keys() == {path for path in files if "/tin/" not in path and SVHN not in path}


@pytest.mark.usefixtures("cut_off")
@pytest.mark.parametrize("can_resume", [True, False])
def test_a_cut_off_download_is_finished_by_the_next_call(lacking, download, mirror, files, can_resume):
    mirror.can_resume = can_resume
    status, printed = download(lacking)
    assert status == 1
    assert "Download is incomplete" in printed
    assert not (lacking / SVHN).exists()
    assert (download(lacking)[0], contents(lacking)) == (0, files)
    assert mirror.requests[-1] == ("svhn.zip", "bytes=524288-" if can_resume else None)


@pytest.mark.usefixtures("cut_off")
@pytest.mark.parametrize("statuses", [[503, 503], [200, 503, 503], "page"])
def test_a_part_outlives_a_refusal_while_resuming(lacking, download, mirror, files, statuses):
    whole = mirror.files["svhn.zip"]
    download(lacking)
    part = contents(lacking / ".downloads")
    if statuses == "page":
        mirror.files["svhn.zip"] = REFUSAL
    else:
        mirror.statuses = list(statuses)
    assert (download(lacking)[0], contents(lacking / ".downloads")) == (1, part)
    mirror.files["svhn.zip"] = whole
    assert (download(lacking)[0], contents(lacking)) == (0, files)
    assert mirror.requests[-1] == ("svhn.zip", "bytes=524288-")


@pytest.mark.parametrize("pattern", ["{name}/resolve/main/{name}.zip", "{name}/resolve/main/"])
def test_a_mirror_may_be_a_pattern(lacking, command, mirror, files, pattern):
    mirror.files = {"svhn/resolve/main/svhn.zip": mirror.files["svhn.zip"]}
    status, _ = command(
        "data", "download", "cifar10", "--data-root", lacking, "--mirror", f"{mirror.address}/{pattern}"
    )
    assert (status, contents(lacking)) == (0, files)


@pytest.mark.usefixtures("cut_off")
def test_a_cut_off_download_is_retried_within_the_call(lacking, download, files, monkeypatch):
    monkeypatch.setattr(transfer, "RETRIES", 1)
    monkeypatch.setattr("random.uniform", lambda *_: 0)
    assert (download(lacking)[0], contents(lacking)) == (0, files)


@pytest.mark.parametrize("whole_files", [2, 4])
def test_an_interrupted_unpacking_is_finished_without_a_download(
    lacking, download, mirror, files, svhn, monkeypatch, whole_files
):
    mirror.files["svhn.zip"] = zipped(svhn | {"test/unlisted.jpg": b"for another benchmark"})
    copied = []

    def copy(source, target):
        if len(copied) == whole_files:
            target.write(source.read(5))
            raise Stopped(2)
        copied.append(target.write(source.read()))

    with monkeypatch.context() as patch:
        patch.setattr(unpacking.shutil, "copyfileobj", copy)
        assert download(lacking)[0] == 130
    assert contents(lacking / SVHN) == dict(list(svhn.items())[:whole_files])
    write(lacking / SVHN, {"test/.unfinished": b"what a kill leaves"})
    assert (download(lacking)[0], mirror.requests) == (0, [])
    assert contents(lacking) == files | {f"{SVHN}/test/unlisted.jpg": b"for another benchmark"}


@pytest.mark.parametrize(("place", "wrapping"), [("svhn.zip", ""), (f"{SVHN}/svhn.zip", ""), ("svhn.zip", "svhn/")])
def test_an_archive_fetched_by_hand_is_unpacked_and_kept(lacking, download, mirror, files, svhn, place, wrapping):
    by_hand = {place: zipped({wrapping + name: content for name, content in svhn.items()})}
    assert (download(write(lacking, by_hand))[0], mirror.requests) == (0, [])
    assert contents(lacking) == files | by_hand


def test_a_refusal_saved_by_hand_is_named_and_kept(lacking, download):
    status, printed = download(write(lacking, {"svhn.zip": REFUSAL}))
    assert status == 1
    assert f"{lacking}/svhn.zip is a web page" in printed
    assert (lacking / "svhn.zip").read_bytes() == REFUSAL


def test_an_archive_that_lacks_listed_images_is_not_downloaded_again(lacking, download, mirror, svhn):
    del svhn["test/3.jpg"]
    mirror.files["svhn.zip"] = zipped(svhn)
    for requests in (1, 0):
        status, printed = download(lacking)
        assert (status, len(mirror.requests)) == (1, requests)
        assert f"svhn.zip lacks {lacking / SVHN}/test/3.jpg" in printed


@pytest.mark.parametrize("name", ["../../../out.jpg", "..\\..\\..\\out.jpg", "{tmp}/out.jpg", "C:/out.jpg", "link"])
def test_no_member_lands_outside_the_root(tmp_path, lacking, download, mirror, svhn, name):
    member, before = zipfile.ZipInfo(name.format(tmp=tmp_path)), contents(tmp_path)
    member.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
    mirror.files["svhn.zip"] = zipped(svhn | {member: b".."})
    status, printed = download(lacking)
    assert (status, contents(tmp_path)) == (1, before)
    assert "svhn.zip is unsafe" in printed


@pytest.mark.parametrize("linked", [SVHN, f"{SVHN}/test"])
def test_nothing_is_unpacked_through_a_link_out_of_the_root(tmp_path, lacking, download, linked):
    (tmp_path / "elsewhere").mkdir()
    (lacking / linked).parent.mkdir(exist_ok=True)
    (lacking / linked).symlink_to(tmp_path / "elsewhere")
    status, printed = download(lacking)
    assert (status, contents(tmp_path / "elsewhere")) == (1, {})
    assert "through a link" in printed


def test_the_root_itself_may_be_a_link(tmp_path, lacking, download, files):
    (tmp_path / "link").symlink_to(lacking)
    assert (download(tmp_path / "link")[0], contents(lacking)) == (0, files)


@pytest.mark.parametrize("is_by_hand", [False, True])
def test_a_small_disk_is_refused_first(lacking, download, mirror, monkeypatch, is_by_hand):
    archive = mirror.files["svhn.zip"]
    write(lacking, {"svhn.zip": archive} if is_by_hand else {})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=len(archive) - 1))
    status, printed = download(lacking)
    assert status == 1
    assert ("Unpacking svhn.zip needs" if is_by_hand else "svhn.zip, with its images, needs") in printed
    assert not (lacking / SVHN).exists()


def test_a_read_only_root_that_lacks_a_set_says_so(lacking, download, mirror, monkeypatch):
    def refuse(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "mkdir", refuse)
    status, printed = download(lacking)
    assert (status, mirror.requests) == (1, [])
    assert f"{lacking / SVHN} is incomplete, and cannot be added to" in printed


def test_two_commands_do_not_fetch_one_archive(lacking, download, mirror):
    (lacking / ".downloads").mkdir()
    with FileLock(lacking / ".downloads/svhn.lock"):
        status, printed = download(lacking)
    assert (status, mirror.requests) == (1, [])
    assert "Another command is getting svhn.zip" in printed


def test_a_refusal_by_drive_gives_its_address(lacking, command, monkeypatch):
    def refuse(*_, **__):
        raise gdown.exceptions.FileURLRetrievalError("Failed to retrieve file url:\n\n\tToo many users.\n\n")

    monkeypatch.setattr(gdown, "download", refuse)
    status, printed = command("data", "download", "cifar10", "--data-root", lacking)
    assert status == 1
    assert "Failed to retrieve file url: Too many users.\n" in printed
    assert f"https://drive.google.com/uc?id=1DQfc11HOtB1nEwqS4pWUFp8vtQ3DczvI by hand into {lacking}" in printed


def test_imagenet_gets_all_but_its_training_set(tmp_path, download, mirror):
    images = {
        "train_imagenet": "images_largescale/imagenet_1k/train/n01/0.JPEG",
        "val_imagenet": "images_largescale/imagenet_1k/val/0.JPEG",
        "test_imagenet": "images_largescale/imagenet_1k/val/1.JPEG",
        "test_textures": "images_classic/texture/0.jpg",
        "val_openimage_o": "images_largescale/openimage_o/1.jpg",
        **{f"test_{n}": f"images_largescale/{n}/0.jpg" for n in ("ssb_hard", "ninco", "inaturalist", "openimage_o")},
    }
    files = {f"benchmark_imglist/imagenet/{n}.txt": list_text([(p.split("/", 1)[1], 0)]) for n, p in images.items()}
    files |= {path: encoded(noise(0)) for path in images.values() if "/train/" not in path}
    mirror.files = archives(files)
    for requests in (7, 0):
        status, printed = download(tmp_path / "new", "imagenet")
        assert (status, len(mirror.requests), contents(tmp_path / "new")) == (1, requests, files)
        assert f"{tmp_path}/new/images_largescale/imagenet_1k/train/<wnid>/" in printed


def test_every_list_of_every_benchmark_has_an_address():
    found = {archive_of(benchmark, name) for benchmark in OPENOOD.values() for name in benchmark.lists}
    assert {archive.name for archive in found if archive} == DRIVE_IDS.keys() - {"benchmark_imglist"}


@pytest.mark.parametrize(
    ("name", "mirror", "message"),
    [
        ("cifar1o", "", 'Did you mean "cifar10"?'),
        ("digits", "", "comes with the package"),
        ("cifar10", "zips", "http"),
        ("cifar10", "http://127.0.0.1/{set}.zip", "only {name}"),
    ],
)
def test_mistaken_arguments_are_named(root, command, name, mirror, message):
    status, printed = command("data", "download", name, "--data-root", root, "--mirror", mirror)
    assert status == 1
    assert message in printed
