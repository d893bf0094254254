"""What a suite can say about a dataset."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from tood_bench.data.benchmarks import Augmentation, Interpolation
from tood_bench.settings import Settings, added


class OwnOodSet(Settings):
    name: str = Field(min_length=1)
    path: str
    """A folder of images, or an image list."""
    images: str | None = None
    """The folder that the list's paths start from. By default, the list's own."""


OodSets = Annotated[list[str | OwnOodSet] | None, BeforeValidator(lambda v: [v] if isinstance(v, str | dict) else v)]


class DatasetSettings(Settings):
    tasks: PositiveInt | Annotated[list[PositiveInt], Field(min_length=1)] | None = None
    """The number of tasks, or the number of classes in each. A benchmark has its usual one."""
    first_task: PositiveInt | None = None
    """The classes of a larger first task. The other tasks share the rest."""
    class_order: Literal["label", "shuffled"] | NonNegativeInt | list[NonNegativeInt | str] = "label"
    """`label`, `shuffled` by each run's seed, a number to shuffle by for all runs, or the labels or names to use."""
    near: OodSets = None
    """The Near-OOD sets. A benchmark has OpenOOD's."""
    far: OodSets = None
    """The Far-OOD sets."""
    train_per_class: PositiveInt | None = None
    test_per_class: PositiveInt | None = None
    ood_limit: PositiveInt | None = None
    """The most images to take from each OOD set."""
    preprocessing: Literal["paper", "openood"] = "paper"
    """The TOOD authors squash test images to size. OpenOOD resizes and centre-crops."""
    test_list: Literal["paper", "openood"] = "paper"
    """The TOOD authors test on the `val` and `test` lists together. OpenOOD tests on `test` alone."""
    interpolation: Interpolation = added("bilinear")
    """How images are resized, apart from an augmentation's own resizing."""
    centre_crop: bool = added(False)
    """Resize and centre-crop the training images too, as well as the tested ones."""
    ood_share: Literal["whole", "growing"] = added("whole")
    """OpenCIL's grows: after t of N tasks, a set of n images gives its first t × floor(n / N)."""
    id_images: Literal["by_task", "pooled"] = added("by_task")
    """Whether each task's test images meet an OOD set by themselves or, as in OpenCIL, all together."""
    fpr_positive: Literal["ood", "id"] = added("ood")
    """The positive class of FPR@95. OpenCIL's is ID."""

    train: str | None = None
    """For a dataset of your own: class folders, or an image list."""
    test: str | None = None
    val: str | None = None
    """Optional. A `held_out` calibration memory comes from it."""
    val_ood: str | OwnOodSet | None = None
    """The OOD set on which calibrators are tuned, with `val`. A benchmark has OpenOOD's."""
    images: str | None = None
    """The folder that the lists' paths start from. By default, each list's own."""
    image_size: int | None = Field(None, ge=4, le=1024)
    """A benchmark has its usual one. Your own dataset has 224."""
    mean: tuple[float, float, float] | None = None
    """A benchmark has its own. Your own dataset has ImageNet's."""
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    augmentation: Augmentation | None = None
    """`crop_flip` as for CIFAR, the default up to 64 pixels; `imagenet`; `resized_crop`, without its jitter; `none`."""
