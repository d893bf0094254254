"""Every file of a report: each table and figure in each of its formats, and the page that shows them."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tood_bench import __version__
from tood_bench.report.blocks import Chapter, Figure, Table
from tood_bench.report.formats.drawing import draw
from tood_bench.report.formats.latex import as_latex
from tood_bench.report.formats.markdown import as_markdown
from tood_bench.report.formats.spreadsheet import as_csv
from tood_bench.report.formats.typeset import typeset

PAGE = "index.html"


def report_files(chapters: Sequence[Chapter], notice: str) -> dict[str, bytes]:
    """The content of each file, by its path in the report's folder."""
    files: dict[str, bytes] = {}

    def add(stem: PurePosixPath, contents: dict[str, bytes]) -> dict[str, str]:
        files.update({f"{stem}.{suffix}": content for suffix, content in contents.items()})
        return {suffix: f"{stem}.{suffix}" for suffix in contents}

    def add_table(table: Table, folder: str) -> dict[str, Any]:
        path = PurePosixPath(folder, table.name)
        texts = {"md": as_markdown(table), "tex": as_latex(table, str(path)), "csv": as_csv(table), **table.attachments}
        links = add("tables" / path, {suffix: text.encode() for suffix, text in texts.items()})
        return {"shown": typeset(table), "links": links}

    def add_figure(figure: Figure, folder: str) -> dict[str, Any]:
        picture = draw(figure)
        links = add(PurePosixPath("figures", folder, figure.name), {"png": picture.png, "pdf": picture.pdf})
        return {"about": figure, "size": picture.size, "png": b64encode(picture.preview).decode(), "links": links}

    def sections(chapter: Chapter) -> list[dict[str, Any]]:
        return [
            {
                "title": section.title,
                "tables": [add_table(table, chapter.folder) for table in section.tables],
                "figures": [add_figure(figure, chapter.folder) for figure in section.figures],
            }
            for section in chapter.sections
            if section.tables or section.figures
        ]

    outline = [(chapter, sections(chapter)) for chapter in chapters]
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(outline=outline, notice=notice, version=__version__)
    return {**files, PAGE: page.encode()}
