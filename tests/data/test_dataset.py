import shutil

import numpy as np
import pytest
from data.made_roots import CIFAR10_LISTS, encoded, list_text, noise, opened, write

from tood_bench.data.dataset import dataset_name
from tood_bench.data.settings import DatasetSettings
from tood_bench.data.stream import Stream
from tood_bench.errors import UserError

LISTS = "benchmark_imglist/cifar10"
OWN = {"train": "train", "test": "test", "tasks": 3, "far": [{"name": "other", "path": "other"}]}


@pytest.fixture
def own(tmp_path):
    paths = [f"{split}/{name}/{n}.jpg" for split in ("train", "test") for name in ("cat", "10", "9") for n in (0, 1)]
    litter = ["train/.DS_Store", "train/cat/._0.jpg", "train/cat/Thumbs.db", "train/.ipynb_checkpoints/0.jpg"]
    return write(tmp_path / "own", dict.fromkeys([*paths, *litter, "other/a.JPG", "other/b/c.jfif"], encoded(noise(0))))


def test_a_benchmark_has_its_usual_sets(root):
    dataset = opened("cifar10", root)
    assert (dataset.classes, dataset.tasks, len(dataset.train)) == (10, 5, 30)
    assert [(group, listing.name) for group, listing in dataset.ood] == [
        *(("near", name) for name in ("cifar100", "tin")),
        *(("far", name) for name in ("mnist", "places365", "svhn", "texture")),
    ]


def test_the_papers_test_list_has_val_and_openoods_has_not(root):
    test, val = CIFAR10_LISTS["test_cifar10"], CIFAR10_LISTS["val_cifar10"]
    for written, lines, official in (("paper", test + val, 10_000), ("openood", test, 9_000)):
        dataset = opened("cifar10", root, test_list=written)
        assert list(zip(dataset.test.paths, dataset.test.labels, strict=True)) == lines
        assert (dataset.test.official, len(dataset.test_without_val)) == (official, 20)


def test_limits_take_from_every_class(root):
    dataset = opened("cifar10", root, train_per_class=2, test_per_class=1, ood_limit=3)
    assert np.bincount(dataset.train.labels).tolist() == [2] * 10
    assert dataset.test.labels.size == np.unique(dataset.test.labels).size == 10
    assert {len(listing) for _, listing in dataset.ood} == {3}


def test_missing_lists_are_named_together_and_unused_ones_are_not_needed(root):
    for name in ("test_svhn", "test_tin", "val_tin", "val_cifar10"):
        (root / LISTS / f"{name}.txt").unlink()
    dataset = opened("cifar10", root, test_per_class=2, ood_limit=100)
    assert [file.stem for file in dataset.missing_lists] == ["val_cifar10", "test_tin", "test_svhn"]
    assert dataset.how_to_get == f"tood-bench data download cifar10 --data-root {root}"
    assert (len(dataset.test), len(dataset.ood[1][1])) == (20, 100)
    assert opened("cifar10", root, test_list="openood", near=["cifar100"], far="mnist").missing_lists == ()


def test_a_run_names_all_missing_images_before_it_trains(tmp_path, root, command):
    shutil.rmtree(root / "images_classic/svhn")
    (root / "images_classic/cifar10/train/c3/1.png").unlink()
    suite = "name: s\ndatasets: [cifar10]\nlearners: [lwf]\ncalibrators: [energy]\ncalibration: {source: train}\n"
    write(tmp_path, {"s.yaml": suite.encode()})
    status, printed = command("run", tmp_path / "s.yaml", "--data-root", root, "--results", tmp_path / "results")
    assert status == 1
    assert f"train: 1 of 30 images are missing: {root}/images_classic/cifar10/train/c3/1.png" in printed
    assert "svhn: 4 of 4 images are missing" in printed
    assert f"tood-bench data download cifar10 --data-root {root}" in printed
    assert not (tmp_path / "results/runs").exists()


@pytest.mark.parametrize("test_list", ["paper", "openood"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_the_val_list_is_refused_as_ood_data(tmp_path, root, test_list, is_linked):
    (tmp_path / "link").symlink_to(root)
    far = {"name": "mine", "path": f"{LISTS}/val_cifar10.txt", "images": "images_classic"}
    with pytest.raises(UserError, match='"val" and "mine" share 10 images'):
        opened("cifar10", tmp_path / "link" if is_linked else root, test_list=test_list, far=[far])


@pytest.mark.parametrize(
    "spelling", ["cifar10/train/c0/0.png", "cifar10//train/c0/0.png", "tin/../cifar10/train/c0/0.png"]
)
def test_an_overlap_is_refused_however_it_is_spelled(root, spelling):
    write(root, {f"{LISTS}/test_tin.txt": list_text([(spelling, -1)])})
    with pytest.raises(UserError, match='"train" and "tin" share 1 images'):
        opened("cifar10", root)


def test_a_test_image_that_links_to_a_training_image_is_refused(own):
    (own / "test/cat/2.jpg").symlink_to(own / "train/cat/0.jpg")
    with pytest.raises(UserError, match='"train" and "test" share 1 images'):
        opened("mine", own, **OWN)


def test_class_folders_are_labelled_in_the_order_of_their_names(own):
    dataset = opened("mine", own, **OWN)
    assert dataset.train.paths == dataset.test.paths == [f"{c}/{n}.jpg" for c in ("10", "9", "cat") for n in (0, 1)]
    assert dataset.train.labels.tolist() == dataset.test.labels.tolist() == [0, 0, 1, 1, 2, 2]
    assert dataset.ood[0][1].paths == ["a.JPG", "b/c.jfif"]
    assert (dataset.format.size, dataset.format.augmentation) == (224, "imagenet")
    assert opened("mine", own, **OWN, image_size=64).format.augmentation == "crop_flip"


def test_lists_keep_their_own_labels(own):
    for split in ("train", "test"):
        lines = [(f"{split}/cat/0.jpg", 0), (f"{split}/9/0.jpg", 2), (own / f"{split}/10/0.jpg", 1)]
        write(own, {f"lists/{split}.txt": list_text(lines)})
    dataset = opened("mine", own, **OWN | {"train": "lists/train.txt", "test": "lists\\test.txt", "images": "."})
    assert dataset.test.labels.tolist() == [0, 2, 1]
    assert dataset.test.files() == [f"{own}/test/{name}/0.jpg" for name in ("cat", "9", "10")]


@pytest.mark.parametrize(
    ("added", "settings", "message"),
    [
        ({"test/dog/0.jpg": b""}, {}, "outside the training set's class folders: dog"),
        ({"train/bat/0.jpg": b""}, {}, "The test set has no image of class 2"),
        ({"t.txt": b"test/9/0.jpg 0"}, {"test": "t.txt"}, "all be class folders or all be lists"),
        ({"a.txt": b"a.png 1\nb.png 2", "b.txt": b"c.png 1"}, {"train": "a.txt", "test": "b.txt"}, "count from 0"),
        ({"a.txt": b"a.png 0", "b.txt": b"c.png 1"}, {"train": "a.txt", "test": "b.txt"}, "c.png has the label 1"),
        ({"empty/notes.txt": b""}, {"test": "empty"}, "holds no images"),
        ({}, {"test": "tset", "far": ["svhn"]}, '(?s)tset does not exist.*"svhn" is not an OOD set'),
        ({}, {"far": []}, "no OOD set"),
        ({}, {"near": OWN["far"]}, '"other" is named twice'),
        ({}, {"needs_val": True}, "needs a val set"),
    ],
)
def test_mistakes_in_a_dataset_of_ones_own_are_named(own, added, settings, message):
    with pytest.raises(UserError, match=message):
        opened("mine", write(own, added), **OWN | settings)


def test_names():
    assert dataset_name("ImageNet-1K", DatasetSettings()) == "imagenet"
    with pytest.raises(UserError, match="another name"):
        dataset_name("CIFAR-10", DatasetSettings(**OWN))
    with pytest.raises(UserError, match='Did you mean "cifar100"'):
        dataset_name("cifra100", DatasetSettings())


def test_digits_has_the_lengths_that_it_states(tmp_path):
    dataset = opened("digits", tmp_path / "unused")
    listings = [dataset.train, dataset.test, *(listing for _, listing in dataset.ood)]
    assert [len(each) for each in listings] == [each.official for each in listings] == [963, 480, 354, 400]


def stream(classes, tasks, seed=0, **settings):
    return Stream.of(DatasetSettings(**settings), classes, tasks, seed)


def test_a_given_order_maps_labels_to_columns_and_tasks():
    given = stream(5, 3, class_order=[3, 0, 4, 1, 2], first_task=3)
    assert given.columns(np.arange(5)).tolist() == [1, 3, 4, 0, 2]
    assert (given.sizes, given.seen(1), given.task_of_class().tolist()) == ((3, 1, 1), 4, [0, 0, 0, 1, 2])


def test_seeded_orders():
    assert stream(4, 2, seed=7).order == (0, 1, 2, 3)
    assert stream(100, 10, seed=7, class_order=1993).order[:5] == (68, 56, 78, 8, 23)
    assert stream(100, 10, seed=1993, class_order="shuffled") == stream(100, 10, class_order=1993)
    assert stream(100, 6, first_task=50).sizes == (50, 10, 10, 10, 10, 10)


@pytest.mark.parametrize(
    ("tasks", "settings", "message"),
    [
        (11, {}, "10 classes cannot fill 11 tasks"),
        (3, {"first_task": 9}, "do not divide into 2 more"),
        (2, {"first_task": 10}, "first task of 10"),
        (2, {"class_order": [*range(9), 0]}, "each label from 0 to 9 once"),
        (2, {"class_order": 2**32}, "class_order cannot be"),
    ],
)
def test_impossible_streams_are_refused(tasks, settings, message):
    with pytest.raises(UserError, match=message):
        stream(10, tasks, **settings)
