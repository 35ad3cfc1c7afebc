"""Tables printed a line at a time. An id or an amount is never wrapped, so it can be copied."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from woodpile.views.plain import printable
from woodpile.views.terminal import QUIET, text


class Columns:
    """A column widens when a later batch of rows needs it. `right` lists those set right."""

    def __init__(self, headers: Sequence[str], right: Sequence[int] = ()) -> None:
        self._headers: Sequence[str] | None = headers
        self._right = right
        self._widths = [len(header) for header in headers]

    def lines(self, rows: Iterable[Sequence[str]], indent: str = "") -> Iterator[Text]:
        """The headers come before the first row. A row of one cell runs across the columns."""
        shown = [[printable(cell) for cell in row] for row in rows]
        for row in shown:
            if len(row) > 1:
                self._widths[: len(row)] = map(max, self._widths, map(cell_len, row))
        if shown and self._headers:
            if any(self._headers):
                yield text(indent, (self._padded(self._headers), QUIET))
            self._headers = None
        for row in shown:
            yield text(indent, self._padded(row))

    def _padded(self, row: Sequence[str]) -> str:
        cells = []
        for index, cell in enumerate(row):
            gap = " " * (self._widths[index] - cell_len(cell))
            cells.append(gap + cell if index in self._right else cell + gap)
        return "  ".join(cells).rstrip()
