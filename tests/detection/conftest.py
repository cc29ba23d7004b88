import pytest


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Gives the test an empty cache. Calling it lists the files there."""
    folder = tmp_path / "cache"
    monkeypatch.setenv("VIDPIPE_CACHE", str(folder))
    return lambda: sorted(path for path in folder.rglob("*") if path.is_file())
