import re
import shutil

import pytest
from data.made_roots import CIFAR10_LISTS, list_text, times, write

pytestmark = pytest.mark.usefixtures("small_official_lists")


def rows(printed):
    cells = (re.split(r"\s{2,}", line.strip()) for line in printed.splitlines())
    return {row[0]: row[1:] for row in cells if len(row) == 6}


def test_a_whole_root_passes_and_is_only_read(root, command):
    before = times(root)
    status, printed = command("data", "verify", "cifar10", "--data-root", root)
    assert (status, times(root)) == (0, before)
    assert rows(printed)["train"] == ["30", "30", "0", "0", "ok"]


def test_every_fault_is_named_at_once(root, command, files):
    images, lists = root / "images_classic", root / "benchmark_imglist/cifar10"
    damaged = [path for path, _ in CIFAR10_LISTS["train_cifar10"][1:]] + ["tin/test/2.jpg"]
    write(images, {path: files[f"images_classic/{path}"][:-60] for path in damaged})
    (images / "cifar10/train/c0/0.png").unlink()
    shutil.rmtree(images / "svhn")
    (lists / "test_texture.txt").unlink()
    write(lists, {"test_mnist.txt": list_text(CIFAR10_LISTS["test_mnist"][:3]), "val_cifar10.txt": b"a.png 0\nb.png\n"})
    write(lists, {"val_tin.txt": list_text(CIFAR10_LISTS["test_cifar10"][:2])})
    write(lists, {"test_cifar10.txt": list_text([(path, c + 1) for path, c in CIFAR10_LISTS["test_cifar10"]])})

    status, printed = command("data", "verify", "cifar10", "--data-root", root)
    assert status == 1
    for expected in (
        *(f"{images / path} cannot be read" for path in damaged),
        f"{images}/cifar10/train/c0/0.png is missing",
        f"All 4 images of {lists}/test_svhn.txt are missing",
        f"{lists}/test_texture.txt is missing",
        f"{lists}/test_mnist.txt lists 3 images, and the official list 4",
        f"{lists}/val_cifar10.txt, line 2",
        "has the label 10, but the classes are 0 to 9",
        'The sets "test" and "val_tin" share 2 images',
        "has faults in 8 sets of 10",
        f"tood-bench data download cifar10 --data-root {root}",
    ):
        assert expected in printed
    assert rows(printed)["train"] == ["30", "30", "1", "29", "missing, damaged"]
    assert rows(printed)["mnist"] == ["3", "4", "0", "0", "short"]
    assert rows(printed)["places365"][-1] == "ok"


def test_a_root_that_is_not_there_is_not_made(tmp_path, command):
    status, printed = command("data", "verify", "imagenet", "--data-root", tmp_path / "none")
    assert (status, printed.count("no list")) == (1, 9)
    assert not (tmp_path / "none").exists()
