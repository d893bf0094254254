"""What the runner does about cards. None is needed: torch's answers, and NVIDIA's tools, are stood in for."""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tood_bench import devices
from tood_bench.doctor import checks, trials
from tood_bench.errors import UserError
from tood_bench.runner import cards
from tood_bench.runner.slurm import Resources
from tood_bench.runs import hardware

GIB = 2**30


@pytest.mark.parametrize(
    ("names", "jobs", "cores", "run_gib", "runs", "expected"),
    [
        (["cuda:0"], None, 16, 1, 15, {"cuda:0": 8}),
        (["cuda:0"], None, 4, 1, 15, {"cuda:0": 4}),
        (["cuda:0"], None, 16, 30, 15, {"cuda:0": 2}),
        (["cuda:0"], None, 16, 1, 3, {"cuda:0": 3}),
        (["cuda:0", "cuda:1"], None, 16, 2, 15, {"cuda:0": 8, "cuda:1": 1}),
        (["cuda:0", "cuda:1"], 3, 16, 99, 15, {"cuda:0": 2, "cuda:1": 1}),
        (["cpu"], None, 16, 1, 15, {"cpu": 1}),
    ],
)
def test_jobs_default_to_what_the_machine_can_carry(monkeypatch, names, jobs, cores, run_gib, runs, expected):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: ((6 if card else 80) * GIB, 0))
    monkeypatch.setattr(cards, "usable_cores", lambda: cores)
    monkeypatch.setattr(cards, "usable_memory", lambda: 128 * GIB)
    slots = cards.slots(names, jobs, run_gib * GIB, runs)
    assert {name: slots.count(name) for name in slots} == expected


@pytest.mark.parametrize("works", [True, False])
def test_the_service_is_started_for_a_shared_card_and_always_stopped(tmp_path, monkeypatch, works):
    (tmp_path / cards.SERVICE).write_text(f'#!/bin/sh\necho "$* $(cat) $CUDA_VISIBLE_DEVICES" >> {tmp_path}/calls\n')
    (tmp_path / cards.SERVICE).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(sys, "executable", "true" if works else "false")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="7"))
    with cards.overlapping(["cuda:0", "cuda:1"]) as environment:
        assert environment == {}
    with cards.overlapping(["cuda", "cuda"]) as environment:
        assert Path(environment["CUDA_MPS_PIPE_DIRECTORY"]).is_dir() if works else environment is None
    assert (tmp_path / "calls").read_text().split() == ["-d", "GPU-7", "quit", "GPU-7"]


@pytest.mark.parametrize(
    ("environment", "counted", "stops"),
    [
        ({}, 1, True),
        ({"CUDA_VISIBLE_DEVICES": ""}, 1, False),
        ({"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}, 0, True),
        ({"SLURM_JOB_ID": "7"}, 1, False),
    ],
)
@pytest.mark.filterwarnings("ignore:The driver is too old")
def test_a_card_on_which_cuda_cannot_start_stops_auto(monkeypatch, environment, counted, stops):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(warnings.warn("The driver is too old", stacklevel=1)))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: counted)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(os, "environ", environment)
    assert hardware.choose_device("cpu").type == "cpu"
    if stops:
        with pytest.raises(UserError, match="The driver is too old\nUpdate the driver"):
            hardware.choose_device("auto")
    else:
        assert hardware.choose_device("auto").type != "cuda"


def test_a_second_gpu_is_not_reserved():
    with pytest.raises(UserError, match="A run uses one GPU"):
        Resources(None, None, 2, 4, "60", "16G", None)


def test_the_layout_that_mps_takes_is_never_channels_last(monkeypatch):
    from networks.test_networks import network

    assert devices.memory_layout(torch.device("mps")) == torch.contiguous_format
    model, images, seen = network("resnet32"), torch.randn(2, 3, 32, 32), []
    expected = model(images.contiguous(memory_format=torch.channels_last))

    def note(_, given, maps):
        seen.append(given[0])
        maps.register_hook(seen.append)

    for layer in (each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)):
        layer.register_forward_hook(note)
    (logits := model(images)).sum().backward()
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-3)
    assert len(seen) == 62
    assert all(each.is_contiguous() for each in seen)


FAILING = """
import os, torch
from tood_bench.learners.loop import TaskTraining
from tood_bench.runs import hardware

step, chosen = TaskTraining.step, []
hardware.choose_device = lambda name: (chosen.append(name), torch.device(name))[1]  # The CPU, under two names.

def failing(self, inputs):
    if chosen[-1] in os.environ["FAILING"].split():
        raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
    return step(self, inputs)

TaskTraining.step = failing
if __name__ == "__main__":
    from tood_bench.cli import main
    main()
"""


@pytest.mark.parametrize(("failing", "finished"), [("cpu:1", 6), ("cpu:0 cpu:1", 0)])
def test_a_suite_survives_a_failing_card(lab, failing, finished):
    (lab.folder / "cards.py").write_text(FAILING)
    arguments = [
        "run",
        "suite.yaml",
        "--device",
        "cpu:0,cpu:1",
        "--set",
        "seeds=[1, 2, 3, 4, 5, 6]",
        "--set",
        "calibrators=[energy]",
    ]
    done = subprocess.run(
        [sys.executable, "cards.py", *arguments], env=os.environ | {"FAILING": failing}, capture_output=True, text=True
    )
    assert (done.returncode, len(lab.stored())) == (int(not finished), finished), done.stderr
    assert "cpu:1 failed (CUDA error: uncorrectable ECC error encountered), and gets a new process" in done.stderr
    assert finished or (done.stderr.count("and is retired"), done.stderr.count("Failed: ")) == (2, 6)


@pytest.fixture
def quick_doctor(monkeypatch):
    load_plan = checks.load_plan
    small = ["learners=[wa]", "datasets.image_size=8", "training.batch_size=16"]
    monkeypatch.setattr(checks, "load_plan", lambda suite, settings, root: load_plan(suite, [*settings, *small], root))
    monkeypatch.setattr(checks, "SECONDS_TIMED", 0)


def test_the_doctor_passes_a_sound_machine(lab, quick_doctor):
    answer = lab.command("doctor", "--device", "cpu", "--json")
    (report,) = json.loads(answer.out)["devices"]
    assert answer.status == 0, answer.out
    assert [check["name"] for check in report["checks"]][:2] == ["operations", "wa, plain steps"]
    assert report["projected_hours"]["cifar10"] > report["projected_hours"]["cifar10-quick"] > 0


def test_the_doctor_fails_a_device_whose_gradients_are_wrong(lab, quick_doctor, monkeypatch):
    steps, clip = trials.Trial.steps, torch.nn.utils.clip_grad_norm_

    def faulty(trial, *given, **named):
        with monkeypatch.context() as patch:
            if torch.backends.mkldnn.enabled:
                patch.setattr(
                    torch.nn.utils, "clip_grad_norm_", lambda weights, norm, foreach: clip(weights, 0.8 * norm)
                )
            return steps(trial, *given, **named)

    monkeypatch.setattr(trials.Trial, "steps", faulty)
    answer = lab.command("doctor", "--device", "cpu")
    assert answer.status == 1
    assert "FAILED" in next(line for line in answer.out.splitlines() if "plain steps" in line)
    assert 'no device "cuda:63"' in lab.command("doctor", "--device", "cuda:63").out
