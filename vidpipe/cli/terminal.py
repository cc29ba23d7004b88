"""Everything for people goes to stderr, and users' text stays text."""

import functools
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@functools.cache
def console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def plain(text: str) -> str:
    """Shows control characters instead of obeying them."""
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str, style: str = "") -> None:
    console().print(plain(text), style=style or None, soft_wrap=True)


def warn(text: str) -> None:
    say(f"Warning: {text}", "bold yellow")


def table(header: list[str], rows: list[list[Any]], left: tuple[int, ...] = (0,)) -> Any:
    """Columns not in `left` are numbers."""
    from rich.table import Table

    made = Table(box=None, pad_edge=False, header_style="dim")
    for i, name in enumerate(header):
        made.add_column(name, justify="left" if i in left else "right", overflow="fold")
    for row in rows:
        made.add_row(*(plain(str(cell)) for cell in row))
    return made
