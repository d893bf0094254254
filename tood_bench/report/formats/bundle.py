"""Every file of a report: each table and figure in each of its formats, and the page that shows them."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tood_bench import __version__
from tood_bench.report.blocks import Chapter, Figure, Section, Table
from tood_bench.report.formats.latex import as_latex
from tood_bench.report.formats.markdown import as_markdown
from tood_bench.report.formats.parallel import draw_all
from tood_bench.report.formats.spreadsheet import as_csv
from tood_bench.report.formats.typeset import typeset

PAGE = "index.html"


def report_files(chapters: Sequence[Chapter], notice: str) -> dict[str, bytes]:
    """The content of each file, by its path in the report's folder."""
    files: dict[str, bytes] = {}
    figures = [figure for chapter in chapters for section in chapter.sections for figure in section.figures]
    pictures = dict(zip(map(id, figures), draw_all(figures), strict=True))

    def add(stem: PurePosixPath, contents: dict[str, bytes]) -> dict[str, str]:
        files.update({f"{stem}.{suffix}": content for suffix, content in contents.items()})
        return {suffix: f"{stem}.{suffix}" for suffix in contents}

    def add_table(table: Table, folder: str) -> dict[str, Any]:
        path = PurePosixPath(folder, table.name)
        texts = {"md": as_markdown(table), "tex": as_latex(table, str(path)), "csv": as_csv(table), **table.attachments}
        links = add("tables" / path, {suffix: text.encode() for suffix, text in texts.items()})
        return {"table": typeset(table), "latex": texts["tex"], "links": links}

    def add_figure(figure: Figure, folder: str) -> dict[str, Any]:
        picture = pictures[id(figure)]
        links = add(PurePosixPath("figures", folder, figure.name), {"png": picture.png, "pdf": picture.pdf})
        return {"figure": figure, "size": picture.size, "png": b64encode(picture.preview).decode(), "links": links}

    def add_blocks(section: Section, folder: str) -> list[dict[str, Any]]:
        return [add_table(b, folder) if isinstance(b, Table) else add_figure(b, folder) for b in section.filled]

    outline = [
        (chapter, [(each.title, add_blocks(each, chapter.folder)) for each in chapter.sections if each.filled])
        for chapter in chapters
    ]
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(outline=outline, notice=notice, version=__version__)
    return {**files, PAGE: page.encode()}
