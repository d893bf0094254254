"""A whole report, of names that mean something in HTML, LaTeX, spreadsheets and paths."""

import os
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from report.made_up import Made

from tood_bench import records
from tood_bench.errors import UserError
from tood_bench.report import build_report
from tood_bench.report.folder import MANIFEST, replace_report
from tood_bench.store import Selection, Store

LEARNER, SUITE, DATASET, CALIBRATOR = "a_b & <c>", "../x", "=1+1", '_$\\frac{"><script>$'
REPORT = """
import sys
from pathlib import Path
from tood_bench.report import build_report
from tood_bench.store import Selection, Store
build_report(Store(Path(sys.argv[1])), Path(sys.argv[2]), Selection())
assert "torch" not in sys.modules
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    store = Store(root / "results")
    made, failed = (Made(LEARNER, seed, DATASET, SUITE, near=("</table>",)) for seed in (1, 2))
    store.write([*made.records(["energy", CALIBRATOR]), *failed.records(["energy"], checkpoints=1)])
    store.write([records.Failure(failed.id, "<img src=x> is damaged.")])
    build_report(store, root / "out", Selection())
    return root


@pytest.fixture(scope="module")
def page(root):
    return Page(root / "out" / "index.html")


def test_names_stay_text(root, page):
    assert {LEARNER, CALIBRATOR, f"{DATASET}, suite {SUITE}", "<img src=x> is damaged."} <= set(page.text)
    assert {"script", "c"}.isdisjoint(tag for tag, _ in page.tags)
    assert {path.name for path in root.iterdir()} == {"results", "out"}


def test_the_page_loads_nothing_and_links_every_file(root, page):
    assert all(source.startswith("data:image/png;base64,") for source in page.values("src"))
    anchors = {f"#{each}" for each in page.values("id")}
    assert set(page.values("href")) - anchors - {"data:,"} == set(files_in(root / "out")) - {"index.html", MANIFEST}


def test_it_opens_with_the_main_table_and_the_drift(page):
    links = [link.rpartition("/")[2] for link in page.values("href") if "/" in link]
    assert links[:3] == ["auroc.md", "auroc.tex", "auroc.csv"]
    assert links[3].startswith("drift-")
    assert any("1 of 3 results are unfinished, failed or outdated" in text for text in page.text)


def test_every_figure_has_a_caption_and_embedded_fonts(root, page):
    after_images = [page.tags[place + 1][0] for place, (tag, _) in enumerate(page.tags) if tag == "img"]
    pdfs = [path.read_bytes() for path in (root / "out").rglob("*.pdf")]
    assert after_images == ["figcaption"] * len(pdfs) == ["figcaption"] * 14
    assert all(b"/FontFile2" in pdf and b"/Type3" not in pdf for pdf in pdfs)


def test_another_process_writes_the_same_bytes_without_torch(root, tmp_path):
    (tmp_path / "matplotlibrc").write_text("axes.facecolor: red")
    command = [sys.executable, "-c", REPORT, root / "results", tmp_path / "out"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}, check=True)
    assert files_in(tmp_path / "out") == files_in(root / "out")


def test_with_nothing_finished_the_page_lists_the_runs(store_of, tmp_path):
    page = Page(build_report(store_of(Made().records(checkpoints=2)), tmp_path / "out", Selection()))
    assert "2 of 3 checkpoints are scored." in page.text


def test_a_report_replaces_the_last_one_and_nothing_else(tmp_path):
    (tmp_path / "README.md").write_bytes(b"mine")
    replace_report(tmp_path, {"index.html": b"1", "tables/old/a.md": b"1"})
    replace_report(tmp_path, {"index.html": b"2"})
    assert sorted(path.name for path in tmp_path.iterdir()) == [MANIFEST, "README.md", "index.html"]
    with pytest.raises(UserError, match=r"would replace: README\.md"):
        replace_report(tmp_path, {"index.html": b"3", "README.md": b"3"})
    assert [(tmp_path / name).read_bytes() for name in ("README.md", "index.html")] == [b"mine", b"2"]
