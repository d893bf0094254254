"""A table as a LaTeX float. It needs the booktabs and graphicx packages."""

from itertools import pairwise

from tood_bench.report.blocks import Table
from tood_bench.report.formats.typeset import Text, Typeset, typeset

ROWS_ON_A_PAGE = 36
LONG_TEXT = 45

ESCAPES = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    # After a line break, LaTeX would read these as its options.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
}


def as_latex(table: Table, label: str) -> str:
    """A table too long for a page continues in further floats."""
    shown = typeset(table)
    is_grouped = len(shown.groups) < len(shown.rows)
    pages: list[list[str]] = [[]]
    for group in shown.groups:
        if pages[-1] and len(pages[-1]) + len(group) > ROWS_ON_A_PAGE:
            pages.append([])
        if pages[-1] and is_grouped:
            pages[-1].append(r"\addlinespace")
        for row in group:
            if len(pages[-1]) >= ROWS_ON_A_PAGE:
                pages.append([])
            pages[-1].append(_line(row))
    title = _escaped(shown.title)
    captions = [rf"\caption{{{title}}}\label{{tab:{label}}}"] + [rf"\caption{{{title} (continued)}}"] * len(pages)
    floats = [_float(shown, caption, lines) for caption, lines in zip(captions, pages, strict=False)]
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\n".join(floats)


def _float(shown: Typeset, caption: str, lines: list[str]) -> str:
    footnotes = [_raised(mark) + _escaped(note) for mark, note in shown.footnotes]
    return "\n".join(
        [
            r"\begin{table}[tbp]",
            r"\centering",
            caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{_alignment(shown)}}}",
            r"\toprule",
            _line(shown.header),
            r"\midrule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\par\smallskip\parbox{\linewidth}{\footnotesize",
            *filter(None, [*footnotes, _escaped(shown.legend)]),
            "}",
            r"\end{table}",
            "",
        ]
    )


def _alignment(shown: Typeset) -> str:
    widths = [max(len(cell.text) for cell in column) for column in zip(*shown.rows, strict=True)]
    return "".join(
        "r" if numeric else "p{20em}" if width > LONG_TEXT else "l"
        for numeric, width in zip(shown.numeric, widths, strict=True)
    )


def _line(row: list[Text]) -> str:
    return " & ".join(map(_cell, row)) + r" \\"


def _cell(cell: Text) -> str:
    text = _escaped(cell.text)
    if cell.is_number:
        value = rf"\mathbf{{{cell.text}}}" if cell.bold else cell.text
        uncertainty = cell.uncertainty.replace("±", r"\pm").replace("[", r"\;[")
        text = f"${value} {uncertainty}".rstrip() + "$"
    return text + _raised(cell.marks)


def _raised(marks: str) -> str:
    return marks and rf"\textsuperscript{{{marks}}}"


def _escaped(text: str) -> str:
    # Hyphens in a row would otherwise join into a dash.
    return "".join("-{}" if pair == ("-", "-") else ESCAPES.get(pair[0], pair[0]) for pair in pairwise(text + " "))
