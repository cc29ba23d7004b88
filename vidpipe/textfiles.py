"""Reads the files that people type, however their editor saved them."""

import codecs
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from vidpipe.errors import SettingsError, brief

MAX_BYTES = 1 << 20


class Entry(NamedTuple):
    value: Any
    where: str  # file and line, for messages


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {brief(error)}. Check the path.") from error
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{path} is over 1 MiB, too large for a settings file. Check the path.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Loader(yaml.SafeLoader):
    """Keeps every scalar but null as text, so that `no` stays a label and `1:30` stays a time."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        # Aliases let a few lines expand to gigabytes, and no file of ours needs them.
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not allowed", problem_mark=self.get_mark())
        return super().compose_node(parent, index)


def read_mapping(path: Path) -> dict[str, Entry]:
    """A YAML file's top-level entries. Keys are lower case with underscores, and scalars are text."""
    entries: dict[str, Entry] = {}
    try:
        loader = _Loader(read_text(path))
        root = loader.get_single_node()
        if root is None:
            return entries
        if not isinstance(root, yaml.MappingNode):
            raise SettingsError(f"{path} must hold lines of the form 'key: value'.")
        for key, value in root.value:
            where = f"{path}, line {key.start_mark.line + 1}"
            name = str(key.value).strip().lower().replace("-", "_")
            if name in entries:
                raise SettingsError(f"{where}: '{name}' is set twice. Keep one.")
            entries[name] = Entry(loader.construct_object(value, deep=True), where)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SettingsError(f"{path}, line {line}: {error.problem}. Correct the YAML there.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid YAML: {brief(error)}. Correct it.") from error
    return entries
