"""Checks each device with real operations and real training steps, and times it."""

import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch.nn.functional as F

from tood_bench.doctor.trials import CPU, Outcome, Trial
from tood_bench.errors import UserError
from tood_bench.host import usable_cores, usable_memory
from tood_bench.runner.cards import SERVICE
from tood_bench.runner.kinds import load_plan
from tood_bench.runs import hardware

PROJECTED_SUITES = ("cifar10-quick", "cifar100-quick", "cifar10", "cifar100")
OPS_TOLERANCE = 1e-4
LOSS_TOLERANCE, CHANGE_TOLERANCE = 2e-3, 0.1
"""Relative. Rounding switches a few ReLUs, which moves a gradient far more than it moves the loss."""
BFLOAT16_LOSS_TOLERANCE = 0.1
SECONDS_TIMED = 0.5


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


@dataclass
class DeviceReport:
    device: str
    description: str = ""
    checks: list[Check] = field(default_factory=list)
    speeds: dict[str, dict[str, float]] = field(default_factory=dict)
    """Images a second: by the way of running, the default first, and by learner."""
    projected_hours: dict[str, float] = field(default_factory=dict)
    """Of training alone, one run at a time."""


@dataclass(frozen=True)
class Diagnosis:
    machine: dict[str, str]
    devices: list[DeviceReport]

    @property
    def passed(self) -> bool:
        return all(check.passed for report in self.devices for check in report.checks)


def diagnose(devices: str = "auto", tell: Callable[[str], None] = lambda _: None) -> Diagnosis:
    """`auto` is every CUDA card, or else the one device that a run would take."""
    hardware.keep_freed_memory()
    try:
        chosen = [hardware.choose_device(name.strip()) for name in devices.split(",")]
    except UserError as error:
        return Diagnosis(_machine(), [DeviceReport(devices, checks=[Check("device", False, str(error))])])
    if devices.lower() == "auto" and chosen[0].type == "cuda":
        chosen = [torch.device("cuda", card) for card in range(torch.cuda.device_count())]
    with tempfile.TemporaryDirectory() as scratch:
        tell("Stepping each learner on the CPU, for reference.")
        # The empty folder stands in for a data root.
        trials = [Trial(each.config, Path(scratch)) for each in load_plan("cifar10", ["seeds=[1]"], scratch).runs]
        references = [trial.reference() for trial in trials]
        reports = [DeviceReport(str(device)) for device in chosen]
        for device, report in zip(chosen, reports, strict=True):
            tell(f"Checking {device}.")
            try:
                _examine(device, report, trials, references)
                report.projected_hours = _projected(next(iter(report.speeds.values())), scratch)
            except RuntimeError as error:
                report.checks.append(Check("device", False, str(error).partition("\n")[0][:300]))
    return Diagnosis(_machine(), reports)


def _examine(
    device: torch.device, report: DeviceReport, trials: Sequence[Trial], references: Sequence[Outcome]
) -> None:
    report.description, usual = hardware.describe_device(device), hardware.choose_precision("auto", device)
    report.checks.append(_operations(device))
    is_card = device.type == "cuda"
    for trial, reference in zip(trials, references, strict=True):
        name = trial.config.learner.method.name
        report.checks.append(_compared(f"{name}, plain steps", trial.steps(device), reference))
        if is_card:
            report.checks.append(_compared(f"{name}, captured", trial.steps(device, may_capture=True), reference))
        if usual == "bfloat16":
            rounded = trial.steps(device, usual, may_capture=is_card)
            report.checks.append(_compared(f"{name}, bfloat16", rounded, reference, is_rounded=True))
    precisions = dict.fromkeys([usual, "float32", *(["tf32"] if is_card else [])])
    ways = [(each, is_card) for each in precisions] + ([(usual, False)] if is_card else [])
    for precision, captures in ways:
        report.speeds[f"{precision}, {'captured' if captures else 'plain'}"] = {
            trial.config.learner.method.name: trial.speed(device, precision, SECONDS_TIMED, may_capture=captures)
            for trial in trials
        }


def _operations(device: torch.device) -> Check:
    random = torch.Generator().manual_seed(0)
    maps, kernels = torch.randn(8, 32, 16, 16, generator=random), torch.randn(32, 32, 3, 3, generator=random)

    def results(to: torch.device, kind: torch.dtype) -> list[torch.Tensor]:
        x, w = (each.to(to, kind, copy=True).requires_grad_() for each in (maps, kernels))
        normed = F.batch_norm(F.conv2d(x, w, padding=1), None, None, training=True)
        product = F.avg_pool2d(normed, 2).flatten(1) @ x.view(2048, -1)
        return [
            each.detach().cpu().double() for each in (product, *torch.autograd.grad(product.square().mean(), (x, w)))
        ]

    with hardware.computing(device, "float32"):
        error = max(map(_relative, results(device, torch.float32), results(CPU, torch.float64), strict=True))
    return Check("operations", error <= OPS_TOLERANCE, f"{error:.1e} from float64")


def _compared(name: str, ours: Outcome, reference: Outcome, *, is_rounded: bool = False) -> Check:
    loss, change = _relative(ours.losses, reference.losses), _relative(ours.change, reference.change)
    agrees = loss <= BFLOAT16_LOSS_TOLERANCE if is_rounded else loss <= LOSS_TOLERANCE and change <= CHANGE_TOLERANCE
    detail = f"losses {loss:.1e} and updates {change:.1e} from the reference"
    if ours.capture_fault:
        return Check(name, False, f"{ours.capture_fault}. Runs take plain steps, which are slower")
    return Check(name, agrees, detail)


def _relative(ours: torch.Tensor, reference: torch.Tensor) -> float:
    return float(((ours - reference).norm() / reference.norm()).nan_to_num(nan=torch.inf, posinf=torch.inf))


def _projected(speeds: dict[str, float], empty_root: str) -> dict[str, float]:
    plans = (load_plan(suite, [], empty_root) for suite in PROJECTED_SUITES)
    return {
        plan.name: sum(sum(each.task_images) / speeds[each.run.learner] for each in plan.runs) / 3600 for plan in plans
    }


def _machine() -> dict[str, str]:
    found = {
        "system": platform.platform(),
        "cores": str(usable_cores()),
        "memory": f"{usable_memory() / 2**30:.0f} GiB",
        "cpu": torch.backends.cpu.get_cpu_capability(),
        **hardware.versions(),
        "torch's CUDA": torch.version.cuda or "none",
    }
    if tool := shutil.which("nvidia-smi"):
        query = [tool, "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True, check=False)
        found["cards and driver"] = "; ".join((answer.stdout or answer.stderr).strip().splitlines())
        found["Multi-Process Service"] = "installed" if shutil.which(SERVICE) else "not installed"
    return found
