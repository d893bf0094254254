"""A table as a LaTeX float. It needs the booktabs and graphicx packages."""

import textwrap
import unicodedata
from itertools import pairwise

from tood_bench.report.blocks import Table
from tood_bench.report.formats.typeset import Text, Typeset, typeset

ROWS_ON_A_PAGE = 36
LONG_TEXT = 55
LETTERS_IN_A_COLUMN = 64
"""A wider table spans both columns of a page, since it would have to shrink too far for one."""
ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
"""Those that pdfLaTeX can set on a Latin letter with no further package."""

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
    "—": "---",
    **{letter: letter for letter in "ßæÆøØœŒłŁ…‘’“”"},  # noqa: RUF001
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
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
                row = [group[0][0], *row[1:]]  # The group's label carries its caveats.
            pages[-1].append(_line(row))
    title = _escaped(shown.title)
    captions = [rf"\caption{{{title}}}\label{{tab:{label}}}"] + [rf"\caption{{{title} (continued)}}"] * len(pages)
    floats = [_float(shown, caption, lines) for caption, lines in zip(captions, pages, strict=False)]
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\n".join(floats)


def _float(shown: Typeset, caption: str, lines: list[str]) -> str:
    footnotes = [_raised(mark) + _escaped(note) for mark, note in shown.footnotes]
    widths = _widths(shown)
    header = [_heading(*each) for each in zip(shown.header, widths, shown.numeric, strict=True)]
    kind = "table*" if sum(widths) + 2 * len(widths) > LETTERS_IN_A_COLUMN else "table"
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tbp]",
            r"\centering",
            caption + r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            r"\begin{tabular}{" + "".join("r" if numeric else "l" for numeric in shown.numeric) + "}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\par\smallskip\parbox{\linewidth}{\footnotesize",
            *filter(None, [*footnotes, _escaped(shown.legend)]),
            "}",
            rf"\end{{{kind}}}",
            "",
        ]
    )


def _widths(shown: Typeset) -> list[int]:
    """In letters, with headings broken between words."""
    return [
        max(*(len(cell.text + cell.uncertainty) for cell in column), *map(len, title.text.split()), 0)
        for title, column in zip(shown.header, zip(*shown.rows, strict=True), strict=True)
    ]


def _heading(title: Text, width: int, is_numeric: bool) -> str:
    lines = textwrap.wrap(title.text, max(width, 13), break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2 or not is_numeric:
        return _cell(title)
    return r"\shortstack[r]{" + r"\\".join(map(_escaped, lines)) + _raised(title.marks) + "}"


def _line(row: list[Text]) -> str:
    return " & ".join(map(_cell, row)) + r" \\"


def _cell(cell: Text) -> str:
    text = _escaped(cell.text)
    if cell.is_number:
        value = rf"\mathbf{{{cell.text}}}" if cell.bold else cell.text
        uncertainty = cell.uncertainty.replace("±", r"\pm").replace("[", r"\;[")
        text = f"${value} {uncertainty}".rstrip() + "$"
    text += _raised(cell.marks)
    return rf"\parbox[t]{{24em}}{{\raggedright {text}\strut}}" if len(cell.text) > LONG_TEXT else text


def _raised(marks: str) -> str:
    return marks and rf"\textsuperscript{{{marks}}}"


def _escaped(text: str) -> str:
    # Hyphens in a row would otherwise join into a dash.
    pairs = pairwise(unicodedata.normalize("NFC", text) + " ")
    return "".join("-{}" if pair == ("-", "-") else _letter(pair[0]) for pair in pairs)


def _letter(letter: str) -> str:
    if letter in ESCAPES:
        return ESCAPES[letter]
    parts = unicodedata.normalize("NFD", letter)
    if letter.isascii() or (letter <= "ž" and parts[0].isascii() and parts[-1] in ACCENTS):
        return letter
    # pdfLaTeX stops at any other character. XeLaTeX and LuaLaTeX, which have this command, take it as it is.
    return rf"{{\ifdefined\Umathchar {letter}\else[U+{ord(letter):04X}]\fi}}"
