"""A user's names stay text in every format."""

import csv
import io
import re
import shutil
import subprocess

import pytest
from rich.console import Console

from tood_bench.report.blocks import Number, Table
from tood_bench.report.formats.latex import as_latex
from tood_bench.report.formats.markdown import as_markdown
from tood_bench.report.formats.spreadsheet import as_csv
from tood_bench.report.formats.terminal import as_terminal
from tood_bench.report.names import slug

NAMES = [
    *("a_b & <c>", "=1+1", "../x", "/x", "..", "", "A", "a", "con", "a|b\nc", "[red]x", "*x*", "$x^2$ 100% #1 ~"),
    *("\\input{x}", "}", "naïve α", "模型 🙂", "x" * 300),
]


def table_of(name):
    return Table("t", name, [name, f"{name} and a long heading"], [[name, Number(-1.5, notes=(name,))]], [name])


@pytest.mark.parametrize(
    ("name", "latex", "markdown"),
    [
        ("a_b & <c>", r"a\_b \& \textless{}c\textgreater{}", r"a\_b \& \<c\>"),
        ("\\input{x}", r"\textbackslash{}input\{x\}", r"\\input{x}"),
        ("a|b\nc", r"a\textbar{}b c", r"a\|b c"),
        ("[a](b) --x", "{[}a{]}(b) -{}-x", r"\[a\](b) --x"),
        ("é λ 模", r"é $\lambda$ {\ifdefined\Umathchar 模\else[U+6A21]\fi}", "é λ 模"),
    ],
)
def test_escapes(name, latex, markdown):
    assert f"\n{latex} & $-1.5$ \\\\\n" in as_latex(table_of(name), "t")
    assert f"\n| {markdown} | -1.5 |\n" in as_markdown(table_of(name))


@pytest.mark.parametrize("name", ["=1+1", " =1+1", "\t=1+1", "+1", "-1", "@SUM(A1)"])
def test_no_text_in_a_csv_is_a_formula(name):
    header, (label, number, *notes) = csv.reader(io.StringIO(as_csv(table_of(name))))
    assert number == "-1.5"
    assert all(field.startswith("'") for field in (*header[:2], label, *notes))


def test_a_continued_latex_table_repeats_the_label_that_carries_the_caveat():
    rows = [["BiC", Number(1, notes=("Short.",))]] * 40 + [["DER", Number(2)]]
    floats = as_latex(Table("t", "Long", ["Learner", "AUROC"], rows), "t").split(r"\begin{table}")[1:]
    assert [(each.count(r"BiC\textsuperscript{a}"), each.count("$1.0$")) for each in floats] == [(1, 36), (1, 4)]


def test_the_terminal_reads_no_markup():
    console = Console(file=io.StringIO(), width=200)
    console.print(as_terminal(table_of("[red]x[/]\x1b[2J")))
    assert console.file.getvalue().count("[red]x[/] [2J") == 6


def test_file_names_are_safe_and_distinct():
    slugs = [slug(name) for name in NAMES]
    assert all(re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,50}", each) for each in slugs)
    assert len(set(slugs)) == len(NAMES)
    assert "con" not in slugs
    assert slug("cifar10") == "cifar10"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path, request):
    every_letter = " ".join(map(chr, [*range(33, 0x250), *range(0x370, 0x400), *range(0x2010, 0x2030)]))
    names = [as_latex(table_of(name), str(number)) for number, name in enumerate(NAMES)]
    letters = as_latex(Table("t", "Letters", ["Letter"], [[every_letter]]), "letters")
    golden = request.path.with_name("golden").joinpath("paper.tex").read_text("utf-8")
    body = "\\clearpage\n".join([*names, letters, golden])
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "all.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
