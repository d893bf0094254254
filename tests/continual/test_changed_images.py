"""A result is current only while all of its images are unchanged, and no image has two roles."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from tood_bench.data import contents, listing


@pytest.fixture
def lab(lab, monkeypatch):
    """With images of its own, of which a fingerprint reads the first alone."""
    monkeypatch.setattr(listing, "FINGERPRINTED_IMAGES", 1)
    lab.colours = shutil.copytree(lab.colours, lab.folder / "images")
    lab.suite()
    return lab


def edit(folder, numbers=range(1, 8)):
    """Each file keeps its modification time."""
    for path in (folder / f"{number}.png" for number in numbers):
        before = path.stat()
        Image.fromarray(np.asarray(Image.open(path)) // 2 + np.array([100, 0, 0], np.uint8)).save(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def numbers(lab, results="results"):
    return sorted((row["calibrator"], row["metric"], row["value"]) for row in lab.export(results))


def as_the_first_release_stored_it(lab):
    with closing(sqlite3.connect(lab.results / "results.db")) as database, database:
        database.execute("UPDATE evaluations SET images = '{}'")
        database.execute("DELETE FROM methods WHERE name LIKE 'images:%'")


@pytest.mark.parametrize(("folder", "trains"), [("grey", False), ("test/3", False), ("train/3", True)])
def test_edited_images_outdate_their_results_until_they_are_put_back(lab, folder, trains):
    lab.run()
    first, kept = numbers(lab), shutil.copytree(lab.colours / folder, lab.folder / "kept")
    edit(lab.colours / folder)
    assert ("to train on" in lab.run().err) == trains
    lab.run("--results", "fresh")
    assert numbers(lab) == numbers(lab, "fresh") != first
    shutil.copytree(kept, lab.colours / folder, dirs_exist_ok=True)
    assert "are finished" in lab.run().err
    assert numbers(lab) == first


def test_checkpoints_of_other_images_are_not_scored(lab):
    lab.run()
    edit(lab.colours / "train/3")
    (lab.results / "results.db").unlink()
    assert "trained on other images" in lab.run().err


def test_stores_that_know_other_images_under_one_id_are_not_merged(lab):
    lab.run()
    edit(lab.colours / "grey")
    lab.run("--results", "other", "--set", "seeds=[2]")
    assert 'Some images of the set "grey"' in lab.command("merge", "other").err
    assert {row["seed"] for row in lab.export()} == {"1"}


def test_a_moved_or_touched_set_stays_finished_and_an_unchanged_one_is_not_read(lab, monkeypatch):
    monkeypatch.setattr(contents, "_UNSETTLED_NS", 0)
    lab.run()
    lab.colours = shutil.copytree(lab.colours, lab.folder / "moved", copy_function=shutil.copy)
    lab.suite()
    assert "are finished" in lab.run().err
    assert "Hashing" not in lab.run().err


@pytest.mark.parametrize("change", ["none", "edited", "sideways"])
def test_the_first_releases_results_stay_finished_unless_their_numbers_change(lab, change):
    if change == "sideways":
        exif = Image.Exif()
        exif[274] = 6
        Image.open(lab.colours / "grey/5.png").save(lab.colours / "grey/5.png", exif=exif)
    lab.run()
    as_the_first_release_stored_it(lab)
    if change == "edited":
        edit(lab.colours / "grey", [5])
        os.utime(lab.colours / "grey/5.png", (time.time() + 9,) * 2)
    assert ("only to score" in lab.run().err) == (change != "none")
    assert "are finished" in lab.run().err
    assert len(lab.stored()) == 2


def resaved(source, target):
    Image.open(source).save(f"{target}.bmp")


@pytest.mark.parametrize("copy", [os.link, shutil.copy, resaved])
@pytest.mark.parametrize(("source", "target"), [("train/0", "test/0"), ("test/0", "grey"), ("train/0", "noise")])
def test_copies_in_another_role_are_refused(lab, copy, source, target):
    for number in range(5):
        copy(lab.colours / source / f"{number}.png", lab.colours / target / f"copy{number}.png")
    assert f'are copies of images in "{source.partition("/")[0]}"' in lab.refusal()


def test_a_few_duplicates_are_counted_and_ood_sets_may_overlap(lab, caplog):
    shutil.copy(lab.colours / "train/0/0.png", lab.colours / "test/0/twin.png")
    lab.suite(datasets=[lab.dataset(far=[lab.ood("noise"), {**lab.ood("grey"), "name": "again"}])])
    lab.run()
    assert '1 of the 49 images of "test" are in "train" too' in caplog.text
    assert lab.stored()[0].measurements.evaluation_facts[-1]["duplicates"] == {"test": 1}
