import json
import shutil

import pytest

from tests.support.clips import make_clip, moving_square


def manifest(folder):
    return {one["source"]: one for one in json.loads((folder / "_manifest.json").read_text())["files"]}


def contents(folder):
    """Every result, event and count, by its path."""
    files = (path for path in folder.rglob("*") if path.is_file() and "_work" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files if path.name != "_manifest.json"}


@pytest.fixture(scope="session")
def stretch(tmp_path_factory):
    """MPEG-TS, which can be joined end to end: a square goes right and back."""
    return make_clip(tmp_path_factory.mktemp("stretch") / "a.ts", 72, picture=moving_square(4)).read_bytes()


@pytest.fixture
def archive(clip, tmp_path):
    for name in ("north/a.mp4", "south/a.mp4", "south/_b=1.MP4"):
        (tmp_path / "archive" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, tmp_path / "archive" / name)
    (tmp_path / "archive/notes.pdf").write_text("not a video")
    return tmp_path / "archive"


@pytest.fixture
def batch(cli, ssd):
    return lambda *arguments, out="index", **options: cli("batch", *arguments, "--out", out, "--model", ssd, **options)
