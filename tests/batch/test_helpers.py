"""The processes that read and finish files beside a GPU's worker."""

import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from tests.support.servers import until
from vidpipe.batch.helpers import Helpers, as_job
from vidpipe.errors import SourceError, VidpipeError
from vidpipe.sources.probe import probe


def pid_of(helpers):
    [pid] = helpers.run(as_job, os.getpid)
    return pid


def gone(pid):
    try:
        return psutil.Process(pid).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def test_jobs_run_side_by_side_and_idle_helpers_are_reused(helpers):
    first, second = helpers.run(range, 3), helpers.run(range, 10, 13)
    assert list(zip(first, second, strict=True)) == [(0, 10), (1, 11), (2, 12)]
    assert pid_of(helpers) == pid_of(helpers) != os.getpid()


def test_errors_keep_their_kind_and_cost_no_helper(helpers, tmp_path):
    before = pid_of(helpers)
    with pytest.raises(SourceError, match="does not exist"):
        list(helpers.run(as_job, partial(probe, str(tmp_path / "a.mp4"))))
    with pytest.raises(VidpipeError, match="ValueError: invalid literal"):
        list(helpers.run(map, int, "1x"))
    assert pid_of(helpers) == before


def test_a_crash_is_an_error_and_not_an_end(helpers):
    before = pid_of(helpers)
    with pytest.raises(VidpipeError, match=r"a helper of the worker crashed \(Killed\)"):
        list(helpers.run(as_job, partial(os.kill, before, 9)))
    assert pid_of(helpers) != before


def test_an_abandoned_job_leaves_nothing_for_the_next(helpers):
    before, endless = pid_of(helpers), helpers.run(range, 10**12)
    assert next(endless) == 0
    endless.close()
    assert (gone(before), list(helpers.run(str, "ab"))) == (True, ["a", "b"])


def work_for_ever():
    helpers = Helpers(1, "time")
    print(pid_of(helpers), flush=True)
    for _ in helpers.run(map, time.sleep, [0, 999]):
        print("at work", flush=True)


def test_a_busy_helper_ends_with_its_worker():
    command = [sys.executable, "-c", f"from {__name__} import *; work_for_ever()"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        pid, _ = int(worker.stdout.readline()), worker.stdout.readline()
        assert not gone(pid)
        worker.kill()
    until(lambda: gone(pid))
