import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tood_bench.errors import UserError
from tood_bench.recording import SuiteData

ORDER = "datasets.class_order=[4, 1, 5, 0, 3, 2]"


def test_each_set_has_its_images_and_targets(lab):
    data = SuiteData("suite.yaml", settings=[ORDER])
    assert (data.tasks, data.classes(1)) == (3, [5, 0])
    assert sorted(data.train(1).targets) == [0] * 24 + [5] * 24
    assert (len(data.train()), len(data.test()), set(data.test(2).targets)) == (144, 48, {2, 3})
    assert np.bincount(data.memory(1).targets).tolist() == [9, 9, 0, 0, 9, 9]
    assert {name: each.targets for name, each in data.ood().items()} == {"near_grey": [-1] * 20, "far_noise": [-1] * 20}
    assert set(SuiteData("suite.yaml", settings=[ORDER], columns="arrival").train(1).targets) == {2, 3}


@pytest.mark.parametrize("augmentation", ["crop_flip", "imagenet"])
def test_training_images_are_augmented_by_torchs_generator(lab, augmentation):
    images = SuiteData("suite.yaml", settings=[f"datasets.augmentation={augmentation}"]).train(0)

    def batch(seed):
        torch.manual_seed(seed)
        return next(iter(DataLoader(images, 8)))[0]

    assert batch(0).shape == (8, 3, 8, 8)
    assert torch.equal(batch(0), batch(0))
    assert not torch.equal(batch(0), batch(1))


@pytest.mark.parametrize(("augmentation", "size"), [("crop_flip", 4), ("imagenet", 8)])
def test_a_transform_gets_the_suites_size_unless_the_suite_crops_whole_images(lab, augmentation, size):
    settings = ["datasets.image_size=4", f"datasets.augmentation={augmentation}", "calibration.augment=false"]
    data = SuiteData("suite.yaml", settings=settings, transform=np.asarray)
    sets = [data.train(0, np.asarray), data.test(0), data.memory(0), *data.ood().values()]
    assert {each[0][0].shape for each in sets} == {(size, size, 3)}


def test_a_transform_gets_the_very_pixels(lab):
    data = SuiteData("suite.yaml", settings=["calibration.augment=false"], transform=np.asarray)
    trained = {image.tobytes() for image, _ in data.train(0, np.asarray)}
    assert all(image.tobytes() in trained for image, _ in data.memory(0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": ["calibration.selection=herding"]}, "only a built-in learner"),
        ({"dataset": "colors"}, 'Did you mean "colours"'),
        ({"columns": "order"}, "columns cannot be"),
        ({"columns": [0, 1, 1]}, "names a label twice"),
    ],
)
def test_a_mistake_is_named(lab, options, message):
    with pytest.raises(UserError, match=message):
        SuiteData("suite.yaml", **options)


def test_one_of_several_datasets_is_chosen_by_name(lab):
    lab.suite(datasets=[lab.dataset(), lab.dataset(name="halves", tasks=2)])
    assert SuiteData("suite.yaml", dataset="halves").tasks == 2
    with pytest.raises(UserError, match="several datasets: colours, halves"):
        SuiteData("suite.yaml")
