from types import SimpleNamespace

import numpy as np
import pytest
from data.made_roots import list_text, opened, write

from tood_bench.continual.identity import _stream_settings
from tood_bench.data.settings import DatasetSettings
from tood_bench.data.stream import Stream
from tood_bench.errors import UserError

OWN = {"train": "train", "test": "test", "tasks": 2, "far": [{"name": "other", "path": "other"}]}


def folders(folder, names):
    paths = [f"{split}/{name}/0.png" for split in ("train", "test") for name in names]
    return write(folder, dict.fromkeys([*paths, "other/0.png"], b""))


def stream_of(dataset):
    return Stream.of(dataset.settings, dataset.classes, dataset.tasks, 0)


def arriving(dataset):
    return [dataset.class_names[label] for label in stream_of(dataset).order]


def recorded(root, **settings):
    dataset = opened("cifar10", root, **settings)
    return _stream_settings(SimpleNamespace(dataset=dataset, stream=stream_of(dataset)))


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [({"tasks": 3}, (4, 3, 3)), ({"tasks": [2, 5, 3]}, (2, 5, 3)), ({"tasks": 3, "first_task": 5}, (5, 3, 2))],
)
def test_tasks_is_a_count_or_sizes(root, settings, sizes):
    assert stream_of(opened("cifar10", root, **settings)).sizes == sizes


def test_a_stream_is_recorded_one_way(root):
    assert recorded(root, tasks=[2] * 5) == recorded(root)
    assert recorded(root, tasks=[4, 3, 3]) == recorded(root, tasks=3) == recorded(root, tasks=3, first_task=4)
    assert recorded(root, tasks=[3, 4, 3])["dataset.task_sizes"] == [3, 4, 3]
    assert recorded(root, class_order=[f"c{n}" for n in range(10)]) == recorded(root)
    assert recorded(root, tasks=2, class_order=["c2", 7])["dataset.class_order"] == [2, 7]


def test_classes_that_are_left_out_are_in_no_set(root):
    dataset = opened("cifar10", root, needs_val=True, tasks=[2, 1], class_order=["c7", "C2", 4])
    assert (dataset.classes, dataset.class_names, arriving(dataset)) == (3, ("c2", "c4", "c7"), ["c7", "c2", "c4"])
    for listing, each in ((dataset.train, 3), (dataset.test, 3), (dataset.test_without_val, 2), (dataset.val, 1)):
        assert (np.bincount(listing.labels).tolist(), listing.listed) == ([each] * 3, 3 * each)
        assert [path.split("/")[2] for path in listing.paths] == [dataset.class_names[n] for n in listing.labels]


def test_a_class_that_is_left_out_may_be_ood_and_needs_no_test_images(tmp_path):
    write(folders(tmp_path, "abc"), {"train/d/0.png": b""})
    dataset = opened("mine", tmp_path, **OWN, class_order=["c", "a"], near=[{"name": "b", "path": "test/b"}])
    assert dataset.test.paths == ["a/0.png", "c/0.png"]


def test_classes_that_are_named_by_numbers(tmp_path):
    folders(tmp_path, "1234")
    assert arriving(opened("mine", tmp_path, **OWN, class_order=[3, 1, 0, 2])) == list("4213")
    assert arriving(opened("mine", tmp_path, **OWN, class_order=[4, 2, 1, 3])) == list("4213")
    assert arriving(opened("mine", tmp_path, **OWN, class_order=["3", "1"])) == list("31")
    with pytest.raises(UserError, match='3 may be the class named "3", or the label of "4"'):
        opened("mine", tmp_path, **OWN, class_order=[3, 1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_order": ["c1", "cc2"]}, 'Did you mean "c2"'),
        ({"class_order": ["c1", 1]}, "repeats c1"),
        ({"class_order": [1, 10]}, "the labels are 0 to 9"),
        ({"class_order": [1]}, "two classes or more"),
        ({"class_order": [1, 2]}, "2 classes cannot fill 5 tasks"),
        ({"tasks": [2, 3]}, "come to 5 classes, but there are 10"),
        ({"tasks": [5, 5], "first_task": 4}, "leave first_task out"),
    ],
)
def test_mistakes_are_named(root, settings, message):
    with pytest.raises(UserError, match=message):
        stream_of(opened("cifar10", root, **settings))


def test_names_that_were_not_looked_up_give_no_stream():
    with pytest.raises(UserError, match="each label"):
        Stream.of(DatasetSettings(class_order=["b", "a"]), 2, 2, 0)


def test_folders_that_do_not_tell_leave_the_numbers(root):
    write(root, {"benchmark_imglist/cifar10/train_cifar10.txt": list_text((f"all/{n}.png", n) for n in range(10))})
    assert opened("cifar10", root).class_names == tuple("0123456789")


def test_advice_fits_the_set_that_is_missing(tmp_path, root):
    write(root, {"mine.txt": b"a.png"})
    dataset = opened("cifar10", root, far=[{"name": "svhn", "path": "mine.txt"}])
    assert dataset.advice_for(dataset.train) == f"To get them: {dataset.how_to_get}"
    assert f"start from {root}." in dataset.advice_for(dataset.ood[-1][1])
    imagenet = opened("imagenet200", root)
    assert "data download" in imagenet.advice_for(imagenet.test)
    assert "data download" not in imagenet.advice_for(imagenet.train)
    assert "image-net.org" in imagenet.advice_for(imagenet.train)
