"""Backbones from torchvision and timm."""

from typing import Any, ClassVar

import safetensors
from torch import Tensor, nn

from tood_bench.errors import UserError, some
from tood_bench.networks.catalog import PretrainedSettings, TimmSettings
from tood_bench.networks.network import Backbone


class ResNet18(Backbone):
    """He et al. 2016: torchvision's ImageNet ResNet-18, trained from scratch."""

    architecture: ClassVar[str] = "resnet18"
    is_foldable = True

    def __init__(self, settings: Any, image_size: int) -> None:
        from torchvision.models import get_model

        super().__init__(settings, image_size)
        self.body = get_model(self.architecture)
        self.width = self.body.fc.in_features
        self.body.avgpool, self.body.fc = _Float32Pool(), nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        return self.body(images)


class ResNet50(ResNet18):
    """He et al. 2016: torchvision's ImageNet ResNet-50, trained from scratch."""

    architecture = "resnet50"


class Timm(Backbone):
    """Any model of timm (Wightman 2019), without its classifier."""

    Settings = TimmSettings

    def __init__(self, settings: TimmSettings, image_size: int) -> None:
        super().__init__(settings, image_size)
        self.image_size = image_size
        self.body = self._create(pretrained=False)
        self.width = getattr(self.body, "head_hidden_size", self.body.num_features)
        self.is_pretrained = settings.pretrained
        if settings.pixels == "unit":
            self.normalisation = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
        elif settings.pretrained and settings.pixels == "published":
            self.normalisation = self.body.pretrained_cfg["mean"], self.body.pretrained_cfg["std"]

    def load_pretrained(self) -> None:
        if self.settings.pretrained:
            self.body.load_state_dict(self._create(pretrained=True).state_dict())

    def forward(self, images: Tensor) -> Tensor:
        return self.body(images)

    def _create(self, *, pretrained: bool) -> Any:
        import timm

        local = {"pretrained_cfg_overlay": self._local_weights()} if pretrained and self.settings.weights else {}
        try:
            known = timm.get_pretrained_cfg(self.settings.model)
            size = {"img_size": self.image_size} if known and known.fixed_input_size else {}
            return timm.create_model(self.settings.model, pretrained=pretrained, num_classes=0, **size, **local)
        except Exception as error:  # The hub's client raises many kinds.
            raise UserError(f'timm cannot provide "{self.settings.model}": {error}') from error

    def _local_weights(self) -> dict[str, Any]:
        path = self.settings.weights_file
        try:
            with safetensors.safe_open(path, "pt") as file:
                lacking = sorted(set(self.body.state_dict()) - set(file.keys()))
        except (OSError, safetensors.SafetensorError) as error:
            raise UserError(f"The weights in {path.absolute()} cannot be read: {error}") from error
        if lacking:  # timm would leave them random.
            raise UserError(f'{path} is not of "{self.settings.model}": it lacks {some(lacking)}.')
        return {"file": str(path), "custom_load": False}


class VitB16(Timm):
    """Dosovitskiy et al. 2021: ViT-B/16, pretrained on ImageNet-21K and fine-tuned on ImageNet-1K."""

    Settings = PretrainedSettings  # type: ignore[assignment]

    def __init__(self, settings: PretrainedSettings, image_size: int) -> None:
        model = "vit_base_patch16_224.augreg2_in21k_ft_in1k"
        super().__init__(TimmSettings(model=model, **dict(settings)), image_size)


class _Float32Pool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.float().mean((2, 3))
