"""A report as one HTML file, which runs no script and loads nothing."""

import re
from collections.abc import Sequence
from html import escape

from routing_client.evaluation.plots import plots_of
from routing_client.evaluation.report import Report
from routing_client.evaluation.tables import NO_TURNS, ReportTable, tables_of

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Report on routes</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; }
h2 { font-size: 1.1rem; margin: 2rem 0 .4rem; }
p { color: #555; margin: .4rem 0; overflow-wrap: anywhere; }
.caution { color: inherit; background: #fff6e0; border-left: 4px solid #e69f00;
  padding: .6rem .9rem; margin: 1rem 0; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .3rem .6rem; border-bottom: 1px solid #e4e4e4;
  unicode-bidi: isolate; }
th { font-weight: 600; background: #f5f6f7; }
.figure { text-align: right; }
td.figure { white-space: nowrap; }
svg { width: 100%; min-width: 40rem; height: auto; }
</style>
<h1>Report on routes</h1>"""


def page_of(report: Report, scope: str) -> str:
    """`scope` is a sentence that says which turns the report covers."""
    parts = [_HEAD, f"<p>{escape(scope)}</p>"]
    caution = escape(report.caution if report.routes else NO_TURNS)
    parts.append(re.sub("`(.*?)`", r"<code>\1</code>", f'<p class="caution">{caution}</p>'))
    for title, svg in plots_of(report.routes).items():
        parts.append(f'<h2>{title}</h2><section role="img" aria-label="{title}">{svg}</section>')
    return "\n".join([*parts, *map(_table, tables_of(report)), "</html>\n"])


def _table(table: ReportTable) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        kinds = ["name"] * len(table.names) + ["figure"] * len(table.figures)
        pairs = zip(kinds, map(escape, cells), strict=True)
        return "<tr>" + "".join(f'<{tag} class="{kind}">{cell}</{tag}>' for kind, cell in pairs)

    rows = [row("th", [*table.names, *table.figures]), *(row("td", each) for each in table.rows)]
    remark = f"<p>{escape(table.remark)}</p>" if table.remark else ""
    body = "\n".join(rows)
    return f"<h2>{escape(table.title)}</h2><section><table>{body}</table></section>{remark}"
