import tarfile

import numpy as np
import pytest
from data.made_roots import write

from tood_bench.data.benchmarks import OPENOOD
from tood_bench.data.download.archives import archive_of
from tood_bench.data.listing import Listing, rank_within_class, read_list
from tood_bench.errors import UserError

CLEAN = "cat/a 1.png 0\ndög/b,c.JPEG 12\n"
PATHS = ["cat/a 1.png", "dög/b,c.JPEG"]
SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "two files with BOMs joined": "\ufeffcat/a 1.png 0\n\ufeffdög/b,c.JPEG 12\n",
    "blank lines": "\n \ncat/a 1.png 0\n\t\ndög/b,c.JPEG 12\n\n",
    "no last newline": CLEAN.strip(),
    "tabs": "cat/a 1.png\t0\ndög/b,c.JPEG\t12\t\n",
    "aligned": "  cat/a 1.png     0 \n  dög/b,c.JPEG\xa012\n",
    "backslashes": CLEAN.replace("/", "\\"),
    "dots": "./cat/a 1.png 0\n.\\dög/b,c.JPEG 12\n",
    "comments": "# my list\n#cat/old.png 3\n" + CLEAN,
    "CSV": 'file_name,label\n"cat/a 1.png",0\n"dög/b,c.JPEG","12"\n,\n',
    "spreadsheet": "Image path;Class\ncat/a 1.png;00\ndög/b,c.JPEG;12.0\n",
}


def read(folder, content, is_ood=False):
    write(folder, {"list.txt": content if isinstance(content, bytes) else content.encode()})
    return read_list("set", folder / "list.txt", folder, is_ood=is_ood)


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, text):
    listing, ood = read(tmp_path, text), read(tmp_path, text, is_ood=True)
    assert (listing.paths, listing.labels.tolist()) == (PATHS, [0, 12])
    assert (ood.paths, ood.labels.tolist()) == (PATHS, [-1, -1])
    assert listing.fingerprint == read(tmp_path, CLEAN).fingerprint


def test_an_ood_list_needs_no_labels(tmp_path):
    assert read(tmp_path, "a 1.png\nb.png -1\n", is_ood=True).paths == ["a 1.png", "b.png"]


def test_an_image_with_an_odd_name_is_not_skipped(tmp_path):
    write(tmp_path, {"#1.png": b"", "no_suffix": b""})
    assert read(tmp_path, "#1.png 0\nno_suffix 1\n").paths == ["#1.png", "no_suffix"]


@pytest.mark.parametrize(
    "line",
    ["b.png", "b.png -1", "b.png cat", "b.png 1.5", "b.png 1,000", "b.png 1 7", "b.png {'label': 1}", "Images of 2024"],
)
def test_an_unreadable_line_is_named_by_file_and_number(tmp_path, line):
    with pytest.raises(UserError) as refusal:
        read(tmp_path, f"a.png 0\n\n{line}\n")
    assert str(refusal.value).startswith(f'{tmp_path}/list.txt, line 3: "{line}" is not an image followed by')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.png\nb.pgn\n", 'line 2: "b.pgn" is not an image\'s path'),
        ("a.png\n./a.png\n", "line 2: a.png is already on line 1"),
        ("a/b.png\na//./b.png\n", "line 2: a//./b.png is already on line 1"),
        ("\n# nothing\n", "lists no images"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (CLEAN.encode("cp1252"), "is not UTF-8"),
        ("a.png".encode("utf-16-le"), "line 1, is not UTF-8"),
    ],
)
def test_other_faults_of_a_list_are_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, is_ood=True)


def test_subsets_are_stratified_seeded_and_nested(tmp_path):
    labels = np.repeat([0, 1, 2], [50, 50, 3])
    listing = Listing("set", tmp_path, [f"{n}.png" for n in range(103)], labels, 103)
    small, large = listing.subset(5), listing.subset(20)
    assert np.bincount(small.labels).tolist() == [5, 5, 3]
    assert small.labels.tolist() == [labels[int(path[:-4])] for path in small.paths]
    assert small.paths[:5] == ["8.png", "27.png", "29.png", "42.png", "49.png"]
    assert set(small.paths) < set(large.paths)
    assert (small.listed, listing.subset(50).fingerprint) == (103, listing.fingerprint)


def test_rank_within_class():
    assert rank_within_class(np.array([2, 0, 2, 2, 0])).tolist() == [0, 0, 1, 2, 1]


def test_a_fingerprint_follows_paths_labels_and_pixels_but_not_the_folder(tmp_path):
    def fingerprint(folder, text="a.png 0\nb.png 1\n", content=b"b"):
        return read(write(tmp_path / folder, {"a.png": b"a", "b.png": content, "c.png": b"b"}), text).fingerprint

    assert fingerprint("here") == fingerprint("there") == "7c08e9e7e57a92ea"
    changed = [fingerprint("1", content=b"c"), *(fingerprint("2", f"a.png 0\n{b}\n") for b in ("b.png 0", "c.png 1"))]
    assert len({fingerprint("here"), *changed}) == 4


@pytest.mark.parametrize("name", ["cifar10", "cifar100", "imagenet"])
def test_the_official_lists_have_the_lengths_and_archives_that_we_state(shared, tmp_path, name):
    benchmark = OPENOOD[name]
    with tarfile.open(shared / "data/packed/official_imglists.tar.xz") as packed:
        write(tmp_path, {each.name: packed.extractfile(each).read() for each in packed if f"/{name}/" in each.name})
    for each, length in benchmark.lists.items():
        if archive := archive_of(benchmark, each):
            listing = read_list(each, tmp_path / benchmark.list_file(each), tmp_path, is_ood=each in benchmark.ood)
            assert len(listing) == length
            assert {path.split("/")[0] for path in listing.paths} == {archive.name}
