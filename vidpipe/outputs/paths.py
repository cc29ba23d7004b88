"""Decides which files a run writes, and checks them all before any is touched."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from vidpipe.errors import OutputError, SettingsError, brief

STDOUT = "-"


_KINDS = {".jsonl": "jsonl", ".mp4": "mp4", ".jpg": "image", ".jpeg": "image", ".png": "image"}


class Target(NamedTuple):
    path: str
    kind: str  # "jsonl", "mp4", "image", or "images" for a folder of them
    sources: tuple[int, ...]


def meta_path(results: str) -> str:
    return f"{results}.meta.json"


def plan_targets(outputs: Sequence[str], sources: Sequence[tuple[str, str]]) -> list[Target]:
    """Each source is a name and the kind of target that would show it annotated."""
    targets, taken = [], set()
    for i, (source, kind) in enumerate(() if outputs else sources):
        stem = Path(os.path.abspath(source)).name if kind == "images" else Path(source).stem
        names = (f"{stem}-{twin}" if twin > 1 else stem for twin in count(1))
        name = next(name for name in names if name.lower() not in taken)
        taken.add(name.lower())
        suffix = {"mp4": ".mp4", "image": ".jpg", "images": ""}[kind]
        targets += [Target(f"{name}.detections.jsonl", "jsonl", (i,)), Target(f"{name}.annotated{suffix}", kind, (i,))]
    for output in outputs:
        kind = "jsonl" if output == STDOUT else _KINDS.get(Path(output).suffix.lower(), "")
        if not kind:
            raise SettingsError(
                f"Cannot tell what to write to {output}. End its name in {', '.join(_KINDS)}, or use -."
            )
        if kind != "jsonl" and len(sources) > 1:
            raise SettingsError(f"{output} can show one source, not {len(sources)}. Leave out -o for a file of each.")
        if kind == "image" and sources[0][1] != "image":
            raise SettingsError(f"{output} can show one image, and {sources[0][0]} has many. End its name in .mp4.")
        targets.append(Target(output, kind, tuple(range(len(sources)))))
    return targets


def cannot_write(path: str | Path, error: BaseException) -> OutputError:
    return OutputError(f"Cannot write {path}: {brief(error)}. Choose another place, or make room.")


def write_json(path: str | Path, content: Any) -> None:
    with writing(path):
        Path(path).write_text(json.dumps(content, indent=2) + "\n")


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from error


def _identity(path: str) -> object:
    """Equal for two names of one file, through links too."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def check_writable(paths: Sequence[str], inputs: Sequence[str], folders: Sequence[str] = ()) -> None:
    """`folders` names those of `paths` that are to be folders."""
    protected, seen = {_identity(path) for path in inputs}, set()
    for path in paths:
        identity = _identity(path)
        if identity in protected:
            raise SettingsError(f"{path} is an input of this run, and would be overwritten. Choose another name.")
        if identity in seen:
            raise SettingsError(f"{path} would be written twice. Give each output its own name.")
        seen.add(identity)
        if path == STDOUT:
            continue
        with writing(path):
            if not Path(path).parent.is_dir():
                raise OutputError(f"Cannot write {path}: its folder does not exist. Make the folder first.")
            if path in folders and Path(path).exists():
                tempfile.TemporaryFile(dir=path).close()
            elif Path(path).is_file() or Path(path).is_dir():
                open(path, "ab").close()
            elif not Path(path).exists():
                tempfile.TemporaryFile(dir=Path(path).parent).close()
