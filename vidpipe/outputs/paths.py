"""Decides which files a run writes, and checks them all before any is touched."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from vidpipe.errors import OutputError, SettingsError, brief

STDOUT = "-"


class Target(NamedTuple):
    path: str
    kind: str  # "jsonl" or "mp4"
    sources: tuple[int, ...]


def meta_path(results: str) -> str:
    return f"{results}.meta.json"


def plan_targets(outputs: Sequence[str], sources: Sequence[str]) -> list[Target]:
    if not outputs:
        stems, targets = [Path(source).stem for source in sources], []
        for i, stem in enumerate(stems):
            twins = [other.lower() for other in stems[:i]].count(stem.lower())
            name = f"{stem}-{twins + 1}" if twins else stem
            targets += [
                Target(f"{name}.detections.jsonl", "jsonl", (i,)),
                Target(f"{name}.annotated.mp4", "mp4", (i,)),
            ]
        return targets
    targets = []
    for output in outputs:
        kind = "jsonl" if output == STDOUT else Path(output).suffix.lower()[1:]
        if kind not in ("jsonl", "mp4"):
            raise SettingsError(f"Cannot tell what to write to {output}. End its name in .jsonl or .mp4, or use -.")
        if kind == "mp4" and len(sources) > 1:
            raise SettingsError(f"{output} can show one source, not {len(sources)}. Leave out -o for a video of each.")
        targets.append(Target(output, kind, tuple(range(len(sources)))))
    return targets


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {brief(error)}. Choose another place, or make room.") from error


def _identity(path: str) -> object:
    """Equal for two names of one file, through links too."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def check_writable(paths: Sequence[str], inputs: Sequence[str]) -> None:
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
            if Path(path).is_file() or Path(path).is_dir():
                open(path, "ab").close()
            elif not Path(path).exists():
                tempfile.TemporaryFile(dir=Path(path).parent).close()
