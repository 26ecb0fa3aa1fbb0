"""Draw panels as SVG for a page, and whole figures as PNG and SVG files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import vl_convert
from markupsafe import Markup

from proxygap.core.text import printable
from proxygap.reporting.charts import INK, Spec
from proxygap.reporting.page import writing_to
from proxygap.reporting.series import Series, legend

_PAGE_WIDTH = 350
"""Three panels fit a laptop and one fits a phone, with text of the same size."""
_FILE_WIDTH = 270
_COLUMNS = 3
_THEME = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "aria": False,
        "title": None,
        "domain": False,
        "ticks": False,
        "gridColor": INK,
        "gridOpacity": 0.11,
        "labelColor": INK,
        "labelOpacity": 0.72,
        "labelFontSize": 11,
        "labelPadding": 7,
        "labelFlush": False,
        "titleColor": INK,
        "titleOpacity": 0.72,
        "titleFontWeight": "normal",
    },
    "axisY": {"minExtent": 36},
    "title": {
        "anchor": "start",
        "fontSize": 13,
        "offset": 10,
        "subtitleColor": "#5c636c",
        "subtitlePadding": 6,
    },
    "concat": {"spacing": 28},
}
_LEGEND = {
    "title": None,
    "orient": "bottom",
    "direction": "vertical",
    "labelLimit": 800,
    "labelFontSize": 12,
    "symbolOpacity": 1,
    "symbolLimit": 0,
}


@dataclass(frozen=True)
class Panel:
    title: str
    spec: Spec
    note: str = ""
    split: str = ""
    """If set, a click on a step shows that split's transcripts."""

    def svg(self) -> Markup:
        """Vega escapes the text that it draws."""
        spec = self.spec | {
            "width": _PAGE_WIDTH,
            "autosize": {"type": "fit-x", "contains": "padding"},
            "background": None,
            "config": _THEME | {"legend": {"disable": True}},
        }
        return Markup(_draw(spec))


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its files."""
    title: str
    panels: Sequence[Panel]
    series: Sequence[Series] = ()

    @property
    def legend(self) -> list[Series]:
        return legend(self.series)

    def save(self, folder: Path, source: str) -> list[Path]:
        """`source` is printed under the title, since a file travels without its page."""
        panels = [
            panel.spec
            | {"width": _FILE_WIDTH, "title": {"text": printable(panel.title), "limit": 310}}
            for panel in self.panels
        ]
        spec = {
            "title": {
                "text": printable(self.title),
                "subtitle": printable(source),
                "fontSize": 17,
                "offset": 18,
                "limit": 900,
            },
            "concat": panels,
            "columns": _COLUMNS,
            "padding": 18,
            "background": "white",
            "config": _THEME | {"legend": _LEGEND},
        }
        drawing = _draw(spec)
        svg, png = folder / f"{self.name}.svg", folder / f"{self.name}.png"
        with writing_to(folder):
            svg.write_text(drawing, encoding="utf-8")
            png.write_bytes(vl_convert.svg_to_png(drawing, scale=2))
        return [png, svg]


def _draw(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
