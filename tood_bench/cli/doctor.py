"""`tood-bench doctor`."""

import json
from dataclasses import asdict

import typer

from tood_bench.cli.terminal import console, duration, print_table, say
from tood_bench.doctor.checks import DeviceReport, diagnose


def show_diagnosis(devices: str, *, as_json: bool) -> None:
    diagnosis = diagnose(devices, say)
    if as_json:
        print(json.dumps({"passed": diagnosis.passed, **asdict(diagnosis)}, indent=2))
    else:
        console().print(", ".join(f"{name} {value}" for name, value in diagnosis.machine.items()))
        for report in diagnosis.devices:
            _show(report)
        console().print("\nAll checks passed." if diagnosis.passed else "\nSome checks FAILED.", style="bold")
    if not diagnosis.passed:
        raise typer.Exit(1)


def _show(report: DeviceReport) -> None:
    console().print(f"\n{report.description or report.device}", style="bold")
    print_table(
        ["check", "", "detail"], [[each.name, "ok" if each.passed else "FAILED", each.detail] for each in report.checks]
    )
    if report.speeds:
        learners = list(next(iter(report.speeds.values())))
        console().print()
        rows = [[way, *(f"{speed:,.0f}" for speed in speeds.values())] for way, speeds in report.speeds.items()]
        print_table(["images a second", *learners], rows, right=learners)
    if report.projected_hours:
        times = ", ".join(f"{suite} {duration(hours * 3600)}" for suite, hours in report.projected_hours.items())
        console().print(f"\nTraining one run at a time, at the first row's speeds: {times}.")
