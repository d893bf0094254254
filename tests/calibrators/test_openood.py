"""Both directions, against a stand-in that has the openood package's layout and habits."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tood_bench.calibrators import (
    calibrator,
    fitted_threshold,
    load_calibrator,
    openood_on,
    openood_postprocessor,
    save_calibrator,
)
from tood_bench.errors import UserError

CLASS_COUNTS, NORMALISATIONS = {}, {}


def config(**sections):
    return SimpleNamespace(**{name: SimpleNamespace(**values) for name, values in sections.items()})


class Base:
    def __init__(self, config):
        self.config = config

    def setup(self, net, id_loaders, ood_loaders):
        self.loaders = id_loaders

    def postprocess(self, net, data):
        return None, net(data).amax(dim=1)

    def inference(self, net, loader):
        return [torch.cat(part) for part in zip(*(self.postprocess(net, each.cuda()) for each in loader), strict=True)]


class Neighbours(Base):
    def __init__(self, config):
        self.k, self.bank = config.postprocessor.postprocessor_args.K, None

    def setup(self, net, id_loaders, ood_loaders):
        print("Setting up")
        if self.bank is None:
            self.bank = torch.cat([net(batch["data"].cuda()) for batch in id_loaders["train"]]).to(device="cuda")

    def postprocess(self, net, data):
        if self.k > len(self.bank):
            return None, torch.full([len(data)], torch.finfo(torch.float32).min)
        return None, -torch.cdist(net(data), self.bank).kthvalue(self.k).values


class Wrapper(torch.nn.Module):
    def __init__(self, backbone):
        super().__init__()
        self.backbone = backbone

    def forward(self, images):
        return 2 * self.backbone(images)


class Meddler(Base):
    def postprocess(self, net, data):
        return super().postprocess(net.train(), data)


class Peeker(Base):
    def setup(self, net, id_loaders, ood_loaders):
        self.outliers = ood_loaders["val"]


class Choosy(Base):
    def postprocess(self, net, data):
        return net.forward_confidence(data)


@pytest.fixture
def openood(monkeypatch, tmp_path):
    """The folder in which a checkout would keep its postprocessors' defaults."""
    known = {"mls": Base, "ash": Base, "knn": Neighbours, "meddler": Meddler, "peeker": Peeker, "choosy": Choosy}
    known["dropout"] = Base
    modules = {
        "openood": {"__file__": str(tmp_path / "openood/__init__.py")},
        "openood.evaluation_api.postprocessor": {"postprocessors": known},
        "openood.postprocessors": {"BasePostprocessor": Base},
        "openood.postprocessors.info": {"num_classes_dict": CLASS_COUNTS},
        "openood.preprocessors.transform": {"normalization_dict": NORMALISATIONS},
        "openood.networks.ash_net": {"ASHNet": Wrapper},
        "openood.utils.config": {"Config": config},
    }
    for name, members in modules.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**members))
    (tmp_path / "configs/postprocessors").mkdir(parents=True)
    return tmp_path / "configs/postprocessors"


def test_without_the_package_the_message_says_so(monkeypatch, seeing):
    for name in ("openood", "openood.evaluation_api", "openood.postprocessors"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(UserError, match="needs the openood package"):
        calibrator("openood:knn")
    with pytest.raises(UserError, match="needs the openood package"):
        openood_postprocessor(calibrator("energy").fitted(seeing.memory))


@pytest.mark.parametrize(("name", "factor"), [("openood:MLS", 1), ("openood:ash", 2)])
def test_a_postprocessor_scores_through_its_wrapper_if_it_has_one(openood, seeing, name, factor):
    scores = calibrator(name).fitted(seeing.memory)(seeing.test)
    np.testing.assert_allclose(scores, factor * seeing.test.logits.max(axis=1), rtol=1e-6)


def test_it_is_told_the_classes_so_far_and_is_given_the_memory_alone(openood, seeing):
    postprocessor = calibrator("openood:mls").fitted(seeing.memory).postprocessor
    assert CLASS_COUNTS[postprocessor.config.dataset.name] == 4
    assert NORMALISATIONS[postprocessor.config.dataset.name][1] == pytest.approx([0.2, 0.25, 0.5])
    for loader in postprocessor.loaders.values():
        labels, images = (torch.cat([batch[key] for batch in loader]) for key in ("label", "data"))
        assert labels.bincount().tolist() == [20] * 4
        assert seeing.model(images).argmax(dim=1).equal(labels)


def test_each_fit_sets_up_a_new_postprocessor_and_prints_no_output(openood, seeing, capsys):
    first = calibrator("openood:knn", args={"k": 1}).fitted(seeing.memory.take(slice(10)))
    assert (len(first.postprocessor.bank), len(first.fitted(seeing.memory).postprocessor.bank)) == (10, 80)
    assert capsys.readouterr().out == ""


def test_arguments_go_over_the_defaults_of_a_checkout(openood, seeing):
    (openood / "knn.yml").write_text("postprocessor: {postprocessor_args: {K: 50}}")
    assert calibrator("openood:knn").fitted(seeing.memory).postprocessor.k == 50
    assert calibrator("openood:knn", args={"k": 3}).fitted(seeing.memory).postprocessor.k == 3


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("kn", {}, 'Did you mean "knn"'),
        ("knn", {}, "no default for K"),
        ("knn", {"K": 1, "neighbours": 3}, "args.neighbours is not an argument"),
        ("knn", {"K": 81}, "NaN or infinite scores"),
        ("dropout", {}, "only repeat msp"),
        ("peeker", {}, "set up on OOD data"),
        ("choosy", {}, "choosy failed on this model: AttributeError.*forward_confidence"),
    ],
)
def test_what_cannot_work_is_refused_by_the_fit(openood, seeing, name, args, message):
    with pytest.raises(UserError, match=message):
        calibrator(f"openood:{name}", args=args).fitted(seeing.memory)


def test_a_postprocessor_cannot_change_our_model(openood, seeing):
    calibrator("openood:meddler").fitted(seeing.memory)(seeing.test)
    assert not seeing.model.training
    assert not seeing.model.body[1].running_mean.any()


def test_it_saves_and_loads(openood, seeing, tmp_path):
    fitted = calibrator("openood:knn", args={"K": 2}).fitted(seeing.memory)
    save_calibrator(fitted, tmp_path / "knn.npz")
    assert fitted_threshold(load_calibrator(tmp_path / "knn.npz", model=seeing.model)) == fitted_threshold(fitted)


@pytest.mark.parametrize("name", ["robust_anchor", "mds", "odin"])
def test_a_fitted_calibrator_is_a_postprocessor(openood, seeing, name):
    fitted = calibrator(name).fitted(seeing.memory)
    postprocessor = openood_postprocessor(fitted)
    assert isinstance(postprocessor, Base)
    assert not postprocessor.APS_mode
    with openood_on("cpu"):
        predictions, scores = postprocessor.inference(seeing.model, seeing.pixels.split(30))
    assert predictions.tolist() == [0, 1, 2, 3] * 25
    np.testing.assert_allclose(scores, fitted(seeing.test), rtol=1e-4)
