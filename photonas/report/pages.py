"""A report's page with its figures, and writing both."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from markupsafe import Markup

from photonas import files
from photonas.report.chart import Chart
from photonas.report.text import TEMPLATES


@dataclass(frozen=True)
class Page:
    """`texts` go beside the page, by their paths."""

    html: str
    charts: Mapping[str, Chart]
    texts: Mapping[str, str]

    @classmethod
    def of(
        cls,
        template: str,
        charts: Mapping[str, Chart],
        tables: Mapping[str, Any],
        texts: Mapping[str, str],
        narrow: Mapping[str, Chart] | None = None,
        /,
        **variables: Any,
    ) -> Page:
        """`tables` are rows without a figure, and `narrow` are figures redrawn for a phone."""
        rows = {name: chart.rows for name, chart in charts.items()} | dict(tables)
        numbers = {name: files.to_csv(each) for name, each in rows.items()}
        html = TEMPLATES.get_template(template).render(
            charts=charts,
            drawings={n: _inline(n, each) for n, each in {**charts, **(narrow or {})}.items()},
            tables=numbers,
            texts=texts,
            version=version("photonas"),
            **variables,
        )
        return cls(html, charts, {f"figures/{n}.csv": t for n, t in numbers.items()} | dict(texts))

    def write(self, home: Path, figures: Iterable[str]) -> None:
        """Those of `figures` that this page lacks are removed."""
        from photonas.report.pdf import as_pdf

        contents: dict[str, bytes | str] = dict(self.texts)
        for name, chart in self.charts.items():
            contents |= {f"figures/{name}.svg": chart.svg, f"figures/{name}.pdf": as_pdf(chart)}
        for name, content in contents.items():
            files.write(home / name, content)
        possible = {f"figures/{name}.{kind}" for name in figures for kind in ("svg", "pdf", "csv")}
        for stale in possible - contents.keys():
            (home / stale).unlink(missing_ok=True)
        files.write(home / "report.html", self.html)


def _inline(name: str, chart: Chart) -> Markup:
    """Ids are for the whole page, so each figure's get its name. Its text is escaped already."""

    def rename(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{name}-", tag[0])

    return Markup(re.sub(r"<[^>]+>", rename, chart.svg))
