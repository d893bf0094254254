"""A frozen vision transformer with a few trainable weights: adapters, or prompts."""

from typing import Any

import torch
from torch import Tensor, nn

from tood_bench.errors import UserError
from tood_bench.networks.heads import cosines
from tood_bench.networks.network import Backbone


def transformer_of(backbone: Backbone) -> Any:
    """Its timm model, or None unless that is a plain ViT."""
    from timm.models.vision_transformer import Block, VisionTransformer

    body: Any = getattr(backbone, "body", None)
    return body if type(body) is VisionTransformer and all(type(each) is Block for each in body.blocks) else None


class TunedVit(Backbone):
    def __init__(self, plain: Backbone) -> None:
        super().__init__(plain.settings, 0)
        if transformer_of(plain) is None:
            raise UserError("It needs a plain vision transformer of timm, such as the backbone vit_b_16.")
        self.plain: Any = plain.requires_grad_(False)
        self.width, self.is_pretrained = plain.width, plain.is_pretrained

    def load_pretrained(self) -> None:
        self.plain.load_pretrained()

    def tokens(self, images: Tensor) -> Tensor:
        body = self.plain.body
        return body.norm_pre(body._pos_embed(body.patch_embed(images)))


class AdaptedVit(TunedVit):
    """Chen et al. 2022 (AdaptFormer): a narrow branch beside each block's MLP, which starts by adding nothing."""

    SCALE, DROPOUT = 0.1, 0.1

    def __init__(self, plain: Backbone, bottleneck: int) -> None:
        super().__init__(plain)
        self.adapters, width = nn.ModuleList(), self.plain.body.embed_dim
        for _ in self.plain.body.blocks:
            down, up = nn.Linear(width, bottleneck), nn.Linear(bottleneck, width)
            for zeroed in (down.bias, up.weight, up.bias):
                nn.init.zeros_(zeroed)
            self.adapters.append(nn.Sequential(down, nn.ReLU(), nn.Dropout(self.DROPOUT), up))

    def forward(self, images: Tensor) -> Tensor:
        body, tokens = self.plain.body, self.tokens(images)
        for block, adapter in zip(body.blocks, self.adapters, strict=True):
            tokens = tokens + block.ls1(block.attn(block.norm1(tokens)))
            tokens = tokens + block.ls2(block.mlp(block.norm2(tokens))) + self.SCALE * adapter(tokens)
        return body.forward_head(body.norm(tokens))


class PromptedVit(TunedVit):
    """Each image picks its own prompts, so nothing about it depends on its batch."""

    def __init__(self, plain: Backbone, pool: int, length: int, picked: int) -> None:
        super().__init__(plain)
        self.picked, self.width = picked, self.plain.body.embed_dim
        self.prompts = nn.Parameter(torch.empty(pool, length, self.width).uniform_(-1, 1))
        self.keys = nn.Parameter(torch.empty(pool, plain.width).uniform_(-1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.prompted(images)[0]

    def prompted(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean output of each image's prompts, and the cosines of their keys to its plain features."""
        with torch.no_grad():
            queries = self.plain(images).float()
        with torch.autocast("cpu" if images.is_meta else images.device.type, enabled=False):
            nearest = cosines(queries, self.keys).topk(self.picked)
        body, prompts = self.plain.body, self.prompts[nearest.indices].flatten(1, 2)
        outputs = body.norm(body.blocks(torch.cat([prompts, self.tokens(images)], dim=1)))
        return outputs[:, : prompts.shape[1]].float().mean(dim=1), nearest.values
