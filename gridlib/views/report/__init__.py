"""A grid as one HTML page that needs no network and no gridlib."""

import base64
import gzip
import hashlib
import html
import json
import os
from collections.abc import Callable
from pathlib import Path
from string import Template

from ...errors import UsageError
from ...secrets import MARK
from ...tables.measure.histories import ShownHistory
from ...tables.row import Row
from ...tables.table import Table
from .answer import AnswerOptions
from .content import content_of

_HERE = Path(__file__).parent
_SCRIPTS = """elements charts parallel scatter lines zoom curves answer cards details literals
comparisons filter table view page"""
"""Each may use the constants of those before it."""


class ReportPage:
    """A notebook draws it."""

    def __init__(
        self, table: Table, history: Callable[[Row], ShownHistory], question: AnswerOptions
    ) -> None:
        data = content_of(table, history, question)
        content = json.dumps(data, separators=(",", ":"), allow_nan=False)
        content = MARK.sub("(hidden)", content)  # Even a hash of a secret stays at home.
        library = gzip.decompress((_HERE / "echarts" / "echarts.min.js.gz").read_bytes()).decode()
        script = "\n".join([library, *(_read(f"scripts/{name}.js") for name in _SCRIPTS.split())])
        self._page = Template(_read("page.html")).substitute(
            style=_read("page.css"),
            content=content.replace("<", r"\u003c"),  # So that no text can end its element.
            script=script,
            digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def save(self, file: str | os.PathLike[str]) -> None:
        if Path(file).suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"A report is saved as .html, not as {os.fspath(file)!r}.")
        Path(file).write_text(self._page, encoding="utf-8")

    def _repr_html_(self) -> str:
        """In a frame, so that neither the page nor the notebook can restyle the other."""
        looks = "width:100%;height:900px;border:0"
        page = html.escape(self._page)
        return f'<iframe sandbox="allow-scripts" style="{looks}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return "<a report, which a notebook draws>"


def _read(name: str) -> str:
    return (_HERE / name).read_text("utf-8")
