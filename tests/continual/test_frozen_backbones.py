"""A frozen backbone sees each image once, and its weights are stored once."""

import numpy as np
import pytest
import timm
import torch
from interruptions import start, status_of
from PIL import Image
from safetensors.torch import load_file
from torchvision import transforms

from tood_bench.cli.progress import RunDisplay
from tood_bench.continual import feature_cache, features
from tood_bench.learners.ridge import RidgeSums
from tood_bench.runner import load_checkpoint
from tood_bench.runs.pending import FORWARD_COST

IMAGES = 6 * (24 + 8) + 2 * 20
FROZEN = ["simple_cil", "fecam", {"name": "ranpac", "projection": 200}]
CLEAN_MEMORY = {"memory": 36, "augment": False}


@pytest.fixture
def lab(lab, monkeypatch):
    monkeypatch.setenv("TOOD_BENCH_CACHE", str(lab.folder / "cache"))
    lab.pretrained_suite(learners=["simple_cil"], calibration=CLEAN_MEMORY)
    return lab


@pytest.fixture
def forwarded(monkeypatch):
    """The number of images in each pass since it was last cleared."""
    counts, forward = [], features.forwarded

    def counted(network, listing, images, advance):
        counts.append(len(images.rows))
        return forward(network, listing, images, advance)

    for module in (features, feature_cache):
        monkeypatch.setattr(module, "forwarded", counted)
    return counts


def test_one_pass_serves_all_tasks_seeds_learners_and_suites(lab, monkeypatch):
    counts, forward = [], timm.models.VisionTransformer.forward
    monkeypatch.setattr("tood_bench.continual.check.SmokeCheck._try_calibrators", lambda *_: None)

    def counted(model, images):
        counts.append(0 if images.requires_grad else len(images))  # The check before training sizes a backward pass.
        return forward(model, images)

    monkeypatch.setattr(timm.models.VisionTransformer, "forward", counted)
    lab.pretrained_suite(learners=FROZEN, seeds=[1, 2], calibration=CLEAN_MEMORY)
    lab.run()
    assert (sum(counts), len(lab.stored())) == (IMAGES, 12)
    lab.run(
        "--results", "other", "--set", "datasets.tasks=2", "--set", "datasets.test_per_class=4", "--set", "seeds=[3]"
    )
    assert sum(counts) == IMAGES


@pytest.mark.parametrize(
    "setting",
    ["datasets.interpolation=bicubic", "backbone.pixels=unit", "precision=bfloat16", "datasets.centre_crop=true"],
)
def test_other_pixels_are_another_run_and_another_pass(lab, forwarded, setting):
    lab.run()
    lab.run("--set", setting)
    assert sum(forwarded) == 2 * IMAGES
    assert len({each.run.id for each in lab.stored()}) == 2


def test_ranpac_adds_each_image_to_its_sums_once(lab, monkeypatch):
    counts, add = [], RidgeSums.add
    monkeypatch.setattr(RidgeSums, "add", lambda sums, *rows: counts.append(len(rows[0])) or add(sums, *rows))
    lab.run("--set", "learners=[{name: ranpac, projection: 60}]")
    assert counts == [48, 48, 48]


def test_the_work_left_is_one_pass_for_all_runs_less_what_is_cached(lab, monkeypatch):
    displays, start_display = [], RunDisplay.__init__

    def noting(display, *arguments):
        start_display(display, *arguments)
        displays.append((display, sum(display.left.values()) / FORWARD_COST))

    monkeypatch.setattr(RunDisplay, "__init__", noting)
    lab.pretrained_suite(learners=FROZEN[:2], seeds=[1, 2], calibration=CLEAN_MEMORY)
    assert f"sees up to {IMAGES} images" in " ".join(lab.run("--dry-run").out.split())
    assert f"sees up to {IMAGES} images" in " ".join(lab.run().err.split())
    assert displays[0][1] == pytest.approx(IMAGES)
    assert displays[0][0].work_done == pytest.approx(FORWARD_COST * IMAGES)

    left, update = [], RunDisplay.update
    monkeypatch.setattr(RunDisplay, "update", lambda d, *rest: update(d, *rest) or left.append(sum(d.left.values())))
    lab.run("--results", "warm", "--set", "seeds=[1]", "--set", "learners=[fecam]")
    assert (displays[1][0].work_done, left[-1]) == pytest.approx((0, 0), abs=1e-9)


def test_only_what_is_damaged_is_computed_again(lab, forwarded):
    lab.run()
    file = max(lab.folder.glob("cache/features/*/*.npz"), key=lambda each: each.stat().st_size)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    forwarded.clear()
    lab.run("--results", "again")
    assert forwarded == [48]
    assert lab.rows("again") == lab.rows()


def test_two_commands_share_the_pass(lab):
    commands = [start(lab.folder, ["run", "suite.yaml", "--device", "cpu", "--results", name]) for name in "ab"]
    assert [status_of(each) for each in commands] == [0, 0], (lab.folder / "log.txt").read_text()
    assert lab.rows("a") == lab.rows("b")
    assert sum(len(np.load(file)["hashes"]) for file in lab.folder.glob("**/features/*/*.npz")) == IMAGES


def test_features_are_those_of_timm_on_torchvisions_preprocessing(lab):
    settings = ["datasets.image_size=160", "datasets.interpolation=bicubic", "datasets.centre_crop=true"]
    settings += [
        "backbone.pixels=unit",
        "datasets.train_per_class=6",
        "datasets.test_per_class=1",
        "datasets.ood_limit=2",
    ]
    lab.run(*(word for each in settings for word in ("--set", each)))
    model = timm.create_model("test_vit").eval()
    model.load_state_dict(load_file("weights/model.safetensors"))
    bicubic = transforms.InterpolationMode.BICUBIC
    prepare = transforms.Compose([transforms.Resize(182, bicubic), transforms.CenterCrop(160), transforms.ToTensor()])
    images = torch.stack([prepare(Image.open(file)) for file in lab.colours.glob("train/*/*.png")])
    theirs = model.forward_head(model.forward_features(images), pre_logits=True).detach()
    ours = torch.tensor(load_checkpoint("suite.yaml", "simple_cil", settings=settings).responses.features)
    assert (ours[:, None] - theirs).abs().amax(dim=2).amin(dim=1).max() < 1e-4


def test_checkpoints_leave_the_weights_out_and_notice_others(lab):
    lab.run()
    weights = lab.folder / "weights" / "model.safetensors"
    assert max(each.stat().st_size for each in lab.results.glob("runs/*/*.safetensors")) < weights.stat().st_size / 20
    lab.pretrained_suite(seed=1, learners=["simple_cil"], calibration=CLEAN_MEMORY, calibrators=["mls"])
    lab.run()
    assert len({result.run.id for result in lab.stored()}) == 2
    assert len({result.settings["backbone.weights_hash"] for result in lab.stored()}) == 2


def test_a_checkpoint_refuses_weights_that_its_id_does_not_know(lab, monkeypatch):
    monkeypatch.setattr("tood_bench.continual.identity._own_weights", lambda _: {})  # As for those from the hub.
    lab.run()
    lab.pretrained_suite(seed=1, learners=["simple_cil"], calibration=CLEAN_MEMORY, calibrators=["mls"])
    answer = lab.attempt()
    assert answer.status != 0
    assert "they have been replaced" in " ".join(answer.err.split())
