import os
import random
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.clips import make_clip
from tests.support.servers import program
from tests.support.ssd import make_ssd
from vidpipe.analytics.kernels import native as tracker_code
from vidpipe.batch.helpers import Helpers
from vidpipe.devices.cpu.kernels import native as cpu_code
from vidpipe.devices.cuda.driver import survey
from vidpipe.outputs.video.blur_kernels import native as blur_code
from vidpipe.outputs.video.kernels import native as drawing_code
from vidpipe.system.log import listening

ROOT = Path(__file__).parent.parent
DATA = os.environ.get("VIDPIPE_TEST_DATA") and Path(os.environ["VIDPIPE_TEST_DATA"]).resolve()

pytest_plugins = ["tests.support.skips"]


def pytest_collection_modifyitems(items):
    if not survey().gpus:
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="no NVIDIA GPU"))


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """No test sees the user's settings or touches their cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("VIDPIPE_")]:
            patch.delenv(name)
        patch.setenv("VIDPIPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])))
        for code in random.sample([cpu_code, tracker_code, drawing_code, blur_code], 4):  # workers share the compiling
            code.load()  # so that no test's messages or waits depend on whether it comes first
        yield


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def ssd(tmp_path_factory):
    """The tiny SSD's path."""
    return str(make_ssd(tmp_path_factory.mktemp("model") / "tiny.onnx"))


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """The path of 60 numbered frames at 25 fps."""
    return str(make_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", 60))


@pytest.fixture(scope="session")
def data():
    """A function from a name under VIDPIPE_TEST_DATA to its path. Skips the test if it is not there."""

    def find(name):
        if not DATA or not (DATA / name).exists():
            pytest.skip(f"VIDPIPE_TEST_DATA has no {name}")
        return DATA / name

    return find


@pytest.fixture(scope="module")
def helpers(own_environment):
    with closing(Helpers(0, "vidpipe")) as made:
        yield made


@pytest.fixture
def warned():
    """The warnings that vidpipe raises in this process during the test."""
    with listening((messages := []).append):
        yield messages


@pytest.fixture
def no_warning(warned):
    yield
    assert warned == []


@pytest.fixture
def customise(tmp_path, monkeypatch):
    """Takes code for every Python process that the test starts to run first."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return (tmp_path / "sitecustomize.py").write_text


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a process of its own, in an empty folder. `env` adds variables; None removes one."""

    def run(*arguments, env=None):
        variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
        command = [sys.executable, "-m", "vidpipe", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=240)

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts the command as `cli` does, and leaves it running. Its stderr goes to the file `log`."""
    started = []

    def start(*arguments, env=None, **options):
        command = [sys.executable, "-m", "vidpipe", *map(str, arguments)]
        with (tmp_path / "log").open("ab") as log:
            started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | (env or {}), stderr=log, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    path = program("chromium")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=path, args=quiet) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A page in a real browser. `page.problems` collects its errors, and its requests to anywhere but loopback."""
    with closing(browser.new_context()) as context:
        context.set_default_timeout(90_000)
        made = context.new_page()
        made.problems = problems = []
        made.on("pageerror", lambda error: problems.append(error))
        made.on("dialog", lambda dialog: (problems.append(dialog.message or dialog.type), dialog.dismiss()))
        own = ("http://127.0.0.1:", "blob:", "data:", "file:")
        made.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        yield made
