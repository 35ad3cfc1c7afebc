"""The few shapes that terminal views are made of, and showing them on any stream.

All text enters through `text`, which makes it safe to print.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO, TypeAlias

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from woodpile.views.plain import encodable, printable

View: TypeAlias = Iterator[RenderableType]
# Plain words, words and their style, or something already made by `text`.
Words: TypeAlias = str | tuple[str, str] | Text

GOOD, BAD, EVEN, QUIET, STRONG = "bold green", "bold red", "bold yellow", "dim", "bold"
INDENT = 2


_MAX_WIDTH = 100


def text(*parts: Words) -> Text:
    """Build one line, in which nothing is read as markup or sent as a control code."""
    line = Text(overflow="fold")
    for part in parts:
        if isinstance(part, Text):
            line.append_text(part)
        else:
            words, style = (part, "") if isinstance(part, str) else part
            line.append(printable(words), style)
    return line


def indented(content: RenderableType, levels: int = 1) -> Padding:
    return Padding(content, (0, 0, 0, INDENT * levels), expand=False)


def heading(title: str, *rest: Words) -> View:
    yield Text()
    yield text((title, STRONG), *rest)


def table(
    rows: Iterable[Sequence[Words]], headers: Sequence[str] = (), right: Sequence[int] = ()
) -> Table:
    """Build columns that wrap and never cut a value short. `right` lists the right-aligned."""
    cells = [[text(cell) for cell in row] for row in rows]
    if headers:
        cells.insert(0, [text((header, QUIET)) for header in headers])
    columns = [
        Column(overflow="fold", justify="right" if index in right else "left")
        for index in range(max(map(len, cells), default=0))
    ]
    grid = Table.grid(*columns, padding=(0, 2))
    for row in cells:
        grid.add_row(*row)
    return grid


def facts(rows: Iterable[tuple[str, Words]]) -> Padding:
    """Lay out labelled values, leaving out any row that has no value."""
    return indented(table([((label, QUIET), value) for label, value in rows if value]))


class Terminal:
    """A stream that shows views, in colour on a terminal unless NO_COLOR or FORCE_COLOR decides."""

    def __init__(self, stream: TextIO, width: int | None = None) -> None:
        self._stream = stream
        self._console = Console(file=stream, markup=False, emoji=False, highlight=False)
        self._console.width = width or min(self._console.width, _MAX_WIDTH)

    def show(self, view: Iterable[RenderableType]) -> None:
        with self._console.capture() as captured:
            self._console.print(Group(*view))
        self._write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))

    def line(self, line: Text) -> None:
        """Print one line without wrapping it, so that it can be copied or piped."""
        if self._console.color_system is None:
            self._write(f"{line.plain}\n")
            return
        with self._console.capture() as captured:
            self._console.print(line, soft_wrap=True)
        self._write(captured.get())

    def _write(self, drawn: str) -> None:
        self._stream.write(encodable(drawn, self._stream.encoding))
        self._stream.flush()
