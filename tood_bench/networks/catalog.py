"""The names and settings of the backbones."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from tood_bench.registry import Builtin, Registry
from tood_bench.settings import Settings, added


class ResNet32Settings(Settings):
    final_relu: bool = True
    """The TOOD authors' code has no ReLU after the last block, so its features are signed."""
    avalanche_init: bool = added(False)
    """Released: Kaiming's fan-in, also for the first task's rows of the head, which start with no bias."""


class PretrainedSettings(Settings):
    pretrained: bool = True
    """Start from the published weights, which are downloaded once."""
    weights: str | None = added(None)
    """A folder with the model's `model.safetensors`, in place of the download."""
    pixels: Literal["published", "unit", "dataset"] = added("published")
    """How they are scaled: as the weights were trained, from 0 to 1, or by the dataset's mean and sd."""

    @model_validator(mode="after")
    def _loads_its_weights(self) -> Self:
        if self.weights and not self.pretrained:
            raise ValueError("weights names pretrained weights, so pretrained cannot be false")
        return self

    @property
    def weights_file(self) -> Path | None:
        return Path(self.weights).expanduser() / "model.safetensors" if self.weights else None


class TimmSettings(PretrainedSettings):
    model: str
    """Given by the name, as in `timm:resnet50.a1_in1k`."""


BACKBONES = Registry(
    kind="backbone",
    base="tood_bench.networks.network:Backbone",
    builtins={
        "resnet32": Builtin("tood_bench.networks.resnet32:ResNet32", "ResNet-32", ResNet32Settings),
        "resnet18": Builtin("tood_bench.networks.borrowed:ResNet18", "ResNet-18", Settings),
        "resnet50": Builtin("tood_bench.networks.borrowed:ResNet50", "ResNet-50", Settings),
        "vit_b_16": Builtin("tood_bench.networks.borrowed:VitB16", "ViT-B/16", PretrainedSettings),
        "convnet": Builtin("tood_bench.networks.convnet:ConvNet", "ConvNet", Settings),
    },
    families={"timm": (Builtin("tood_bench.networks.borrowed:Timm", "timm", TimmSettings), "model")},
    aliases={"vit_b/16": "vit_b_16"},
)
