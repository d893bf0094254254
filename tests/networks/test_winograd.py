import copy
import shutil
import sys
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.overrides import TorchFunctionMode

from tood_bench.errors import UserError
from tood_bench.networks.catalog import ResNet32Settings
from tood_bench.networks.network import Network
from tood_bench.networks.resnet32 import ResNet32
from tood_bench.networks.winograd import library
from tood_bench.runs.hardware import describe_device

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs g++")


@pytest.fixture(autouse=True)
def layers(monkeypatch):
    """Turns the kernels on, and holds each layer's tensors by name."""
    monkeypatch.setenv("TOOD_BENCH_WINOGRAD", "1")
    seen, point = {}, library.Layer.point

    def recording(layer, **tensors):
        seen.setdefault(id(layer), {"layer": layer}).update(tensors)
        point(layer, **tensors)

    monkeypatch.setattr(library.Layer, "point", recording)
    threads = torch.get_num_threads()
    yield seen.values()
    torch.set_num_threads(threads)


def new_network(precision="float32", final_relu=False):
    torch.manual_seed(0)
    network = Network(ResNet32(ResNet32Settings(final_relu=final_relu), 32), 4, [0] * 3, [1] * 3, precision)
    network.grow(4)
    for norm in (each for each in network.modules() if isinstance(each, nn.BatchNorm2d)):
        nn.init.uniform_(norm.weight, 0.3, 1.2)
        nn.init.normal_(norm.bias, std=0.3)
        nn.init.normal_(norm.running_mean, std=0.3)
    return network


def error(found, exact):
    return float((found.detach() - exact.detach()).norm() / exact.detach().norm())


class SameReLUs(TorchFunctionMode):
    """Rounding tips a few ReLUs the other way, which moves gradients by 1% and would hide faults of that size."""

    def __init__(self, layers):
        super().__init__()
        self.masks = []
        for before, layer in pairwise(layers):
            scale, shift = before["statistics"].double()[:2]
            self.masks.append(layer.get("input", before["output"] * scale + shift).movedim(-1, 1) > 0)

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function in (F.relu, torch.Tensor.relu_):
            return arguments[0] * self.masks.pop(0)
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize(("count", "threads"), [(2, 2), (5, 1), (19, 2)])
def test_a_training_step_is_that_of_torch_in_float64(layers, count, threads):
    torch.set_num_threads(threads)
    network, images, gradient = new_network().backbone, torch.randn(count, 3, 32, 32), torch.randn(count, 64)
    exact = copy.deepcopy(network).double()
    features = network(images)
    features.backward(gradient)
    assert len(layers) == 31
    with SameReLUs(list(layers)):
        exact_features = exact(images.double())
    exact_features.backward(gradient)
    assert error(features, exact_features) < 1e-4
    for (name, found), wanted in zip(network.named_parameters(), exact.parameters(), strict=True):
        assert error(found.grad, wanted.grad) < 1e-3, name
    for (name, found), wanted in zip(network.named_buffers(), exact.buffers(), strict=True):
        assert error(found.double(), wanted.double()) < 1e-4, name


def test_a_teacher_in_train_mode_is_that_of_torch_in_float64(layers):
    network, images = new_network().backbone.requires_grad_(False), torch.randn(19, 3, 32, 32)
    exact = copy.deepcopy(network).double()
    assert error(network(images), exact(images.double())) < 1e-4
    assert len(layers) == 31
    for (name, found), wanted in zip(network.named_buffers(), exact.buffers(), strict=True):
        assert error(found.double(), wanted.double()) < 1e-4, name


@pytest.mark.parametrize("final_relu", [False, True])
def test_a_frozen_network_gives_the_features_of_torch(layers, final_relu):
    network, images = new_network(final_relu=final_relu).eval(), torch.randn(67, 3, 32, 32)
    wanted = network.features(images)
    assert not layers
    found = network.frozen().features(images)
    assert layers
    assert max(map(error, found, wanted)) < 1e-4


def test_a_step_does_not_depend_on_the_steps_before_it():
    torch.set_num_threads(2)
    network, images = new_network(), torch.randn(21, 3, 32, 32)

    def gradient(batch):
        return torch.autograd.grad(network(batch).square().sum(), network.backbone.stem[0].weight)[0]

    first = gradient(images)
    assert gradient(torch.full((32, 3, 32, 32), torch.nan)).isnan().all()
    assert torch.equal(gradient(images), first)


def test_a_graph_can_be_used_twice_but_not_after_its_weights_change():
    network = new_network()
    loss, weight = network(torch.randn(3, 3, 32, 32)).square().sum(), network.backbone.blocks[2].residual[0].weight
    first, second = (torch.autograd.grad(loss, weight, retain_graph=True)[0] for _ in range(2))
    assert torch.equal(first, second)
    nn.init.zeros_(weight)
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


def test_all_else_is_left_to_torch(layers, monkeypatch):
    images, partly_fixed = torch.randn(2, 3, 32, 32), new_network()
    partly_fixed.backbone.stem.eval()
    partly_fixed(images)
    new_network("bfloat16")(images)
    new_network()(torch.randn(2, 3, 16, 16))
    new_network().frozen()(images.clone().requires_grad_())
    monkeypatch.delenv("TOOD_BENCH_WINOGRAD")
    new_network()(images)
    assert not layers


def test_a_run_records_that_they_were_on(monkeypatch):
    assert "Winograd" in describe_device(torch.device("cpu"))
    monkeypatch.delenv("TOOD_BENCH_WINOGRAD")
    assert "Winograd" not in describe_device(torch.device("cpu"))


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(UserError, match=r"needs g\+\+.*no-such-compiler"):
        library._built.__wrapped__()
