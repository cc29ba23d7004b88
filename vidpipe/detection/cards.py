"""Model cards: where a model comes from, and how to read it."""

from dataclasses import dataclass
from pathlib import Path

from vidpipe import values
from vidpipe.config import check_version, parse_entry
from vidpipe.detection.labels import NAMED
from vidpipe.errors import ModelError, suggest
from vidpipe.textfiles import read_mapping

VERSION = 1
DEFAULT = "ssd-mobilenet-v1"

# The cards lie inside the package in a wheel, and beside it in a checkout.
_PACKAGE = Path(__file__).parent.parent
_FOLDER = _PACKAGE / "_cards" if (_PACKAGE / "_cards").is_dir() else _PACKAGE.parent / "models"


@dataclass(frozen=True)
class Card:
    name: str
    source: str  # hf:owner/repo/file, or a path
    sha256: str | None = None
    licence: str | None = None
    description: str | None = None
    family: str | None = None
    labels: dict[int, str] | None = None


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}


def read_card(path: Path) -> Card:
    entries = read_mapping(path)
    check_version(entries, VERSION)
    text = {name: parse_entry(name, entry, values.text) for name, entry in entries.items()}
    return Card(name=path.stem, labels=NAMED[text.pop("labels")], **text)


def find_card(model: str | None) -> Card:
    """The card of that name, or a bare one for a model file."""
    cards, name = built_in(), model or DEFAULT
    if name.lower() in cards:
        return read_card(cards[name.lower()])
    path = Path(name).expanduser()
    if path.is_file():
        return Card(name=path.name, source=str(path))
    if path.suffix or len(path.parts) > 1 or path.is_dir():
        raise ModelError(f"The model {name} is not a file. Check the path.")
    raise ModelError(f"There is no model card or file named '{name}'. {suggest(name, cards)}")
