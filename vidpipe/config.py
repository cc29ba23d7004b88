"""Every setting: defaults < pipeline.yaml < environment < flags, checked once."""

import os
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from vidpipe import values
from vidpipe.errors import SettingsError, suggest
from vidpipe.textfiles import Entry, read_mapping

VERSION = 1
_PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")


def _setting(default: Any, parse: values.Parser[Any], unset: str | None = None) -> Any:
    return field(default=default, metadata={"parse": values.optional(parse, unset) if unset else parse})


@dataclass(frozen=True)
class Settings:
    """pipeline.yaml describes each field."""

    model: str | None = _setting(None, values.text, "auto")
    score: float = _setting(0.5, values.number(0, 1))
    weak_score: float = _setting(0.1, values.number(0, 1))
    classes: tuple[str, ...] | None = _setting(None, values.names, "all")
    labels: str | None = _setting(None, values.text, "auto")
    input_size: tuple[int, int] | None = _setting(None, values.size, "auto")
    nms_iou: float | None = _setting(None, values.number(0, 1), "auto")
    max_boxes: int | None = _setting(None, values.integer(1, 3000), "auto")

    roi: tuple[float, ...] | None = _setting(None, values.rectangle, "all")
    tiles: tuple[int, int] | str | None = _setting(None, values.grid, "none")

    device: str = _setting("auto", values.device)
    runtime: str = _setting("auto", values.choice("auto", "fused", "onnxruntime"))
    precision: str = _setting("auto", values.choice("auto", "fp16", "fp32"))
    batch_size: int | None = _setting(None, values.integer(1, 256), "auto")
    decoder: str = _setting("auto", values.choice("auto", "nvdec", "cpu"))
    decoders: int | None = _setting(None, values.integer(1, 64), "auto")

    every: int = _setting(1, values.integer(1, 10**9))
    fps: float | None = _setting(None, values.number(1e-6, 1e6), "all")
    keyframes: bool = _setting(False, values.boolean)
    start: float = _setting(0.0, values.seconds)
    end: float | None = _setting(None, values.seconds, "none")

    output: tuple[str, ...] = _setting((), values.texts)
    report: str | None = _setting(None, values.text, "none")
    show: bool = _setting(False, values.boolean)
    video_crf: int = _setting(23, values.integer(1, 51))
    video_preset: str = _setting("veryfast", values.choice(*_PRESETS))


_PARSERS = {setting.name: setting.metadata["parse"] for setting in fields(Settings)}
VARIABLES = {name: f"VIDPIPE_{name.upper()}" for name in _PARSERS}


def parse_entry(name: str, entry: Entry, parse: values.Parser[values.T]) -> values.T:
    try:
        return parse(entry.value)
    except ValueError as error:
        raise SettingsError(f"{entry.where}: {reprlib.repr(entry.value)} is not a valid {name}. {error}") from None


def check_version(entries: dict[str, Entry], newest: int) -> None:
    """Takes `version` out of a file's entries, and refuses a file from a later release."""
    if (entry := entries.pop("version", None)) and parse_entry("version", entry, values.integer(1, 999)) > newest:
        raise SettingsError(f"{entry.where}: this vidpipe reads versions up to {newest}. Upgrade vidpipe.")


def load_settings(given: Mapping[str, Any], file: str | os.PathLike[str] | None = None) -> Settings:
    """Merges the layers. `given` holds flags or keyword arguments; None there means "not given"."""
    from_file = read_mapping(Path(file)) if file is not None else {}
    check_version(from_file, VERSION)
    from_environment = {name: Entry(os.environ.get(key) or None, key) for name, key in VARIABLES.items()}
    from_caller = {name: Entry(value, f"Option {name.replace('_', '-')}") for name, value in given.items()}

    merged = {}
    for layer in (from_file, from_environment, from_caller):
        for name, entry in layer.items():
            if name not in _PARSERS:
                raise SettingsError(f"{entry.where}: there is no setting '{name}'. {suggest(name, _PARSERS)}")
            if entry.value is not None:
                merged[name] = parse_entry(name, entry, _PARSERS[name])
    settings = Settings(**merged)
    if settings.end is not None and settings.end <= settings.start:
        raise SettingsError(f"end ({settings.end:g} s) is not after start ({settings.start:g} s). Raise end.")
    return settings
