"""The manual's steps work as they are written, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

from tood_bench.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("re*/README.md")])
BLOCK = re.compile(r"(?:Save this as `([\w.]+)`.*?)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(page, folder, edit=lambda text: text):
    """Saves a page's files, runs its `sh` blocks, and gives what they printed."""
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = []
    for name, language, text in BLOCK.findall((ROOT / "docs" / page).read_text("utf-8")):
        if name:
            (folder / name).write_text(edit(text), "utf-8")
        elif language == "sh":
            command = ["sh", "-ec", edit(text)]
            done = subprocess.run(
                command, cwd=folder, env=os.environ | path, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stderr
            printed.append(done.stdout + done.stderr)
    return printed


def test_the_tutorial(tmp_path):
    trained, scored, reported = follow("tutorial.md", tmp_path)
    assert "6 runs for 18 results" in trained
    assert "nothing to train" in scored
    assert re.search(r"Energy.*Mean Shift.*Robust Anchor.*Nearest Mean", reported)
    assert "gain over Mean Shift" in reported


def test_the_walk_through(tmp_path, colours):
    pytest.importorskip("avalanche")

    def on_made_up_images(text):
        sets = {name: colours / name for name in ("train", "test", "val")}
        ood = {name: f"{{name: {name}, path: {colours / name}}}" for name in ("grey", "noise")}
        own = ", ".join(f"{name}: {path}" for name, path in sets.items())
        entry = f"{{name: colours, {own}, tasks: 3, image_size: 8, far: [{ood['noise']}], val_ood: {ood['grey']}}}"
        text = re.sub(r"\{name: cifar10.*", entry, text).replace("/cifar10/", "/colours/")
        return re.sub(r'"\S*/texture"', str(colours / "noise"), text)

    compared = follow("walk-through.md", tmp_path, on_made_up_images)[1]
    table = (tmp_path / "reports/tables/mine/colours/auroc.md").read_text("utf-8")
    assert all(name in table for name in ("DER", "my", "Mean Shift", "Proto Energy"))
    assert "weight" in compared
    assert "Proto Energy" in (tmp_path / "failures.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "textures.csv")) == len(list((colours / "noise").rglob("*.png")))


def test_every_command_and_variable_is_in_the_reference():
    reference = (ROOT / "docs" / "commands.md").read_text("utf-8")
    source = "".join(path.read_text("utf-8") for path in (ROOT / "tood_bench").rglob("*.py"))
    for name in {*get_command(app).commands, *re.findall(r"TOOD_BENCH_[A-Z_]+", source)}:
        assert f"`{name}" in reference


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
