"""The report's HTML, piece by piece. All text is escaped here."""

import base64
import io
import re
from collections.abc import Iterable, Mapping
from html import escape

from matplotlib.figure import Figure

from qaknn.evaluation.report.figures import COLUMN_INCHES
from qaknn.evaluation.scores import Table

_LEGIBLE_PX_PER_INCH = 72

_STYLE = """
:root { color-scheme: light dark; --page: #f3f5f8; --card: #fff; --ink: #1a2230; --quiet: #596579;
        --line: #d6dce5; --accent: #1766d1 }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #12161d; --card: #1c222c; --ink: #e7ebf1; --quiet: #9ca8ba; --line: #343e4d;
          --accent: #6aa8ff }
  img { filter: brightness(.88) } }
* { box-sizing: border-box }
body { max-width: 60rem; margin: 0 auto; padding: 1rem 1rem 4rem; color: var(--ink);
       background: var(--page); font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word }
h1 { margin: .5rem 0; font-size: 1.5rem } h2 { margin: 2.2rem 0 .3rem; font-size: 1.25rem }
p { margin: .5rem 0 } li { margin: .4rem 0 } ol { margin: 0; padding-left: 1.4rem }
.lead { font-size: 1.15rem; font-weight: 600 } .quiet, small, dd, thead { color: var(--quiet) }
small { display: block } code { font-size: .9em }
.next { margin: 1rem 0; padding: .8rem 1rem; background: var(--card); border-radius: 10px;
        border-left: 5px solid var(--accent) } .next h2 { margin-top: 0 }
.grid { display: grid; gap: 1rem; align-items: start; margin: 1rem 0;
        grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
.grid > * { margin: 0 !important }
.wide { width: fit-content; max-width: 100%; margin: 1rem 0; overflow-x: auto; border-radius: 10px }
.grid > .wide, .grid table { width: 100% }
img { display: block; width: 100%; padding: .4rem; background: #fff; border-radius: 10px }
table { border-collapse: collapse; background: var(--card); font-size: .9rem;
        font-variant-numeric: tabular-nums }
th, td { padding: .4rem .5rem; text-align: right; vertical-align: top }
td { white-space: nowrap } thead th { vertical-align: bottom }
tbody tr { border-top: 1px solid var(--line) }
th:first-child { position: sticky; left: 0; text-align: left; background: var(--card) }
tbody th { font-weight: 400; min-width: 7rem }
summary { padding: .6rem 0; color: var(--accent); font-weight: 600; cursor: pointer }
dt { font-weight: 600 } dd { margin: 0 0 .5rem }
@media print { body { background: none } img, table { break-inside: avoid } }
"""


def document(title: str, body: Iterable[str]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>\n"
        + "\n".join(body)
        + "</html>\n"
    )


def heading(title: str) -> str:
    return f"<h2>{escape(title)}</h2>"


def text(sentences: str, kind: str = "") -> str:
    return f'<p class="{kind}">{_inline(sentences)}</p>'


def steps(sentences: Iterable[str], start: int = 1) -> str:
    items = "".join(f"<li>{_inline(each)}</li>" for each in sentences)
    return f'<ol start="{start}">{items}</ol>'


def group(kind: str, parts: Iterable[str]) -> str:
    return f'<div class="{kind}">{"".join(parts)}</div>'


def folded(title: str, parts: Iterable[str]) -> str:
    return f"<details><summary>{escape(title)}</summary>{''.join(parts)}</details>"


def glossary(meanings: Mapping[str, str]) -> str:
    pairs = (f"<dt>{escape(word)}</dt><dd>{escape(it)}</dd>" for word, it in meanings.items())
    return f"<dl>{''.join(pairs)}</dl>"


def table(content: Table) -> str:
    """A cell's second line is set small."""

    def cell(lines: str, tag: str) -> str:
        first, _, second = map(escape, lines.partition("\n"))
        return f"<{tag}>{first}{second and f'<small>{second}</small>'}</{tag}>"

    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{cell(cells[0], 'th')}{''.join(cell(each, tag) for each in cells[1:])}</tr>"

    header, rows = content
    body = "".join(row(cells, "td") for cells in rows)
    return group("wide", [f"<table><thead>{row(header, 'th')}<tbody>{body}</table>"])


def image(figure: Figure, description: str) -> str:
    """One that is too wide for the screen scrolls, and does not shrink past reading."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    inches = figure.get_figwidth()
    least_px = _LEGIBLE_PX_PER_INCH * inches if inches > COLUMN_INCHES else 0
    style = f"min-width: {least_px:.0f}px"
    return group("wide", [f'<img alt="{escape(description)}" style="{style}" src="{source}">'])


def _inline(sentences: str) -> str:
    return re.sub("`(.*?)`", r"<code>\1</code>", escape(sentences))
