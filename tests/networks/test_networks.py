import pytest
import torch

from tood_bench.errors import UserError
from tood_bench.networks.catalog import BACKBONES
from tood_bench.networks.network import Network


def network(name, precision="float32", size=32, **settings):
    torch.manual_seed(0)
    method = BACKBONES.find(name)
    backbone = method.load()(method.settings(**settings, **method.preset), size)
    made = Network(backbone, 10, (0.4,) * 3, (0.2,) * 3, precision)
    made.grow(4)
    return made


def test_resnet32_has_the_published_size():
    """He et al. give 0.46 million weights."""
    assert sum(weight.numel() for weight in network("resnet32").parameters()) == 464_154


def test_features_are_signed_without_the_final_relu():
    def largest_feature(**settings):
        model = network("resnet32", **settings)
        model.backbone.blocks[-1].residual[-1].bias.data -= 100
        return model.features(torch.randn(4, 3, 32, 32)).max()

    assert largest_feature() == 0
    assert largest_feature(final_relu=False) < -50


@pytest.mark.parametrize("name", ["resnet32", "resnet18", "convnet"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_the_frozen_copy_equals_eval_mode_and_changes_nothing(name, precision, tolerance):
    model, images = network(name), torch.randn(8, 3, 32, 32)
    for _ in range(3):
        model(images)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    model.is_bfloat16 = precision == "bfloat16"
    frozen = model.frozen()
    with torch.inference_mode():
        logits = frozen(images)
    assert model.training
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in frozen.modules())
    model.is_bfloat16 = False
    exact = model.eval()(images)
    assert (logits.dtype, logits.shape) == (torch.float32, (8, 4))
    assert (logits - exact).abs().max() < tolerance * exact.abs().max()


def test_a_pretrained_backbone_sees_its_own_normalisation():
    model = network("timm:test_vit", pretrained=True)
    mean, std = (torch.tensor(each)[:, None, None] for each in model.backbone.normalisation)
    pixels = torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(model.adapter((pixels - 0.4) / 0.2), (pixels - mean) / std)
    assert model(pixels).shape == (2, 4)


def test_an_unknown_timm_model_is_named():
    with pytest.raises(UserError, match='timm cannot provide "resnet19"'):
        network("timm:resnet19", pretrained=False)
