"""Fetches a card's file once, checks it, and keeps it."""

import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

from vidpipe.detection.cards import Card
from vidpipe.errors import ModelError, brief


class HubRefused(ModelError):
    """The hub cannot be reached, or will not serve the file."""


def cache_folder(*parts: str) -> Path:
    folder = Path(os.environ.get("VIDPIPE_CACHE") or platformdirs.user_cache_dir("vidpipe"), *parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cache_error(error) from error
    return folder


def cache_error(error: OSError) -> ModelError:
    return ModelError(
        f"Cannot write the model cache at {error.filename}: {brief(error)}. Set VIDPIPE_CACHE to a writable folder."
    )


def sha256_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {brief(error)}. Check its permissions.") from error


def cached_path(card: Card) -> Path:
    return cache_folder("downloads") / f"{card.sha256}{Path(card.source).suffix}"


def _download(card: Card, target: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    owner, repository, file = card.source.removeprefix("hf:").split("/", 2)
    # A file enters the cache by one rename, after its check, so no process ever sees half of one.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        try:
            fetched = Path(hf_hub_download(f"{owner}/{repository}", file, local_dir=scratch))
        except Exception as error:
            cause = error.__cause__ or error
            status = getattr(getattr(cause, "response", None), "status_code", None)
            raise HubRefused(
                f"Cannot fetch {card.name} from the Hugging Face hub ({f'HTTP {status}' if status else brief(cause)}). "
                f"Download https://huggingface.co/{owner}/{repository}/resolve/main/{file} elsewhere and pass it as "
                "--model PATH or VIDPIPE_MODEL, or set HF_ENDPOINT to a mirror that has it."
            ) from error
        if (found := sha256_of(fetched)) != card.sha256:
            raise ModelError(
                f"The download of {card.name} has sha256 {found}, not {card.sha256}, and was discarded. "
                "Try again; if it stays wrong, the mirror or the card is at fault."
            )
        fetched.replace(target)


def fetch(card: Card) -> tuple[Path, str]:
    """The model's file and its sha256. A warm cache never touches the network."""
    if not card.source.startswith("hf:"):
        return Path(card.source), sha256_of(Path(card.source))
    assert card.sha256
    target = cached_path(card)
    if not target.is_file() or sha256_of(target) != card.sha256:
        try:
            _download(card, target)
        except OSError as error:
            raise cache_error(error) from error
    return target, card.sha256
