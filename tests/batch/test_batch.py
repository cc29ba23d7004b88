import re
import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest

from tests.batch.conftest import contents, manifest
from tests.conftest import ROOT
from tests.support.clips import make_clip, moving_square, plainly_decoded
from tests.support.results import adds_up, csv_rows, records
from tests.support.servers import free_port, running
from vidpipe.batch.clip_groups import camera_of

KEYS = ["north/a.mp4", "south/_b=1.MP4", "south/a.mp4"]


def test_the_folder_is_one_table(batch, archive, tmp_path, device, monkeypatch):
    make_clip(archive / "empty.mkv", 9, picture=lambda _, width, height: np.full((height, width, 3), 70, np.uint8))
    done = batch("archive", "--every", 3, "--device", "cpu" if device == "cpu" else "all")
    assert (done.returncode, f"detect  {device}" in done.stderr, "4 done" in done.stderr) == (0, True, True)
    files = manifest(tmp_path / "index")
    assert list(files) == ["empty.mkv", *KEYS]
    assert all(adds_up(one) and (tmp_path / "index" / one["result"]).exists() for one in files.values())
    assert [files["north/a.mp4"][key] for key in ("result", "detected", "skipped")] == ["north/a.mp4.parquet", 20, 40]
    table = pd.read_parquet(tmp_path / "index")
    assert table.groupby("source").size().to_dict() == {"empty.mkv": 3} | dict.fromkeys(KEYS, 20)
    assert [(row.frame, len(row.detections)) for row in table[table.source == "empty.mkv"].itertuples()] == [
        (0, 0),
        (3, 0),
        (6, 0),
    ]
    monkeypatch.chdir(tmp_path)
    query = re.search(r"```sql\n(.*?)```", (ROOT / "docs/batch.md").read_text(), re.DOTALL)[1]
    assert duckdb.sql(query).fetchall() == [(key, "class 1", 20) for key in KEYS]


WITH_HELPERS = """
import sys
if "vidpipe.batch.worker" in sys.orig_argv:
    from vidpipe.batch import helpers
    helpers.run_here = helpers.Helpers(0, "vidpipe").run
"""


@pytest.mark.parametrize("custom", ["", WITH_HELPERS], ids=["as it is", "with helpers"])
def test_a_batch_gives_what_run_gives(batch, cli, ssd, stretch, tmp_path, device, custom, customise, monkeypatch):
    customise(custom)
    monkeypatch.setenv("VIDPIPE_DEVICE", device)
    (tmp_path / "a.ts").write_bytes(stretch * 2)
    (tmp_path / "pipeline.yaml").write_text("sources: {a.ts: {score: 0.6, lines: {door: [[0.5, 1], [0.5, 0]]}}}")
    assert batch("a.ts", "--format", "jsonl", "--annotate").returncode == cli("run", "a.ts", "--model", ssd).returncode
    made = contents(tmp_path / "index")
    assert len(plainly_decoded(tmp_path / "index/_annotated/a.ts.mp4")) == 144
    twins = {
        "a.ts.jsonl": "a.detections.jsonl",
        "_events/a.ts.events.ndjson": "a.events.jsonl",
        "_counts/a.ts.counts.csv": "a.counts.csv",
    }
    assert all(made[name] == (tmp_path / twin).read_bytes() for name, twin in twins.items())
    assert len(records(tmp_path / "a.events.jsonl")) == 4


def test_patterns_lists_and_shards(batch, archive, tmp_path):
    (archive / "list.txt").write_bytes('\r\n# today\r\n"north/a.mp4"\r\n  south \r\n'.encode("utf-16"))
    batch("archive/list.txt", out="listed")
    assert batch("archive/**/*.[mM][pP]4", "--shard", "0/2").returncode == 0
    assert "pending" in {one["state"] for one in manifest(tmp_path / "index").values()} != {"pending"}
    assert batch("archive/**/*.[mM][pP]4", "--shard", "1/2").returncode == 0
    assert [one["state"] for one in manifest(tmp_path / "index").values()] == ["done"] * 3
    assert contents(tmp_path / "index") == contents(tmp_path / "listed")


def test_nothing_changed_is_mixed_in(batch, cli, archive, tmp_path):
    from tests.support.ssd import make_ssd

    batch("archive")
    before = contents(tmp_path / "index")
    assert "Detected" not in batch("archive").stderr
    other = make_ssd(tmp_path / "other.onnx")
    other.write_bytes(other.read_bytes() + b"\x32\x01x")  # a doc string, so another hash
    for done, message in (
        (batch("archive", "--score", 0.7), "score 0.5, not 0.7"),
        (batch("archive", "--track"), "track false, not true"),
        (cli("batch", "archive", "--out", "index", "--model", other), "another model"),
    ):
        assert (done.returncode, message in done.stderr, contents(tmp_path / "index")) == (2, True, before)
    make_clip(archive / "north/a.mp4", 7)
    (tmp_path / "index/south/a.mp4.parquet").unlink()
    archive.rename(tmp_path / "moved")
    assert "Detected 67 frames" in batch("moved").stderr
    assert pd.read_parquet(tmp_path / "index").groupby("source").size().tolist() == [7, 60, 60]


def test_a_dry_run_writes_nothing(batch, archive, tmp_path):
    done = batch("archive", "--dry-run")
    assert all(text in done.stderr for text in ("files   3 to do", "(7 s)", "time    about", "disk    about"))
    assert (done.returncode, (tmp_path / "index").exists()) == (0, False)


SABOTAGE = """
import os, sys, time
if "vidpipe.batch.worker" in sys.orig_argv:
    from vidpipe.sources.decode.decoder import CpuDecoder
    real = CpuDecoder.decode
    def decode(self, packet):
        if "crash" in self._container.name:
            os.kill(os.getpid(), 11)
        if "hang" in self._container.name:
            time.sleep(999)
        return real(self, packet)
    CpuDecoder.decode = decode
"""


def test_bad_files_cost_only_themselves(batch, archive, clip, tmp_path, customise):
    customise(SABOTAGE)
    for name in ("crash.mp4", "hang.mp4"):
        shutil.copy(clip, archive / name)
    (archive / "text.mp4").write_text("hello")
    whole = make_clip(archive / "cut.mkv", 100).read_bytes()
    (archive / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    done = batch("archive", "--hang-timeout", 6, "--device", "cpu")
    customise("")
    assert done.returncode == 3
    assert all(
        text in done.stderr
        for text in ("crash.mp4: the worker crashed", "hang.mp4: the decoder hung", "text.mp4 is not")
    )

    def bad():
        return {key: one["state"] for key, one in manifest(tmp_path / "index").items() if one["state"] != "done"}

    assert bad() == {"crash.mp4": "failed", "cut.mkv": "damaged", "hang.mp4": "failed", "text.mp4": "failed"}
    assert (batch("archive").returncode, len(bad())) == (3, 4)
    assert (batch("archive", "--retry-failed").returncode, list(bad())) == (3, ["cut.mkv", "text.mp4"])


def test_an_object_store(batch, archive, tmp_path):
    import s3fs

    port, secrets = free_port(), {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "for-this-test"}
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(tmp_path)}
    env = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "for-this-test", "AWS_EC2_METADATA_DISABLED": "true"}
    env["AWS_ENDPOINT_URL"] = url = f"http://127.0.0.1:{port}"
    with running(["minio", "server", "--address", f"127.0.0.1:{port}", tmp_path / "disk"], port, env=secrets | quiet):
        store = s3fs.S3FileSystem(endpoint_url=url, key="tester", secret="for-this-test")
        store.mkdir("footage")
        store.put(str(archive), "footage/camera_key=12", recursive=True)
        assert batch("s3://footage/camera_key=12", out="remote", env=env).returncode == 0
        store.put(str(make_clip(archive / "north/a.mp4", 7)), "footage/camera_key=12/north/a.mp4")
        assert "Detected 7 frames" in batch("s3://footage/camera_key=12/*/*", out="remote", env=env).stderr
        refused = batch("s3://footage", out="no", env=env | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert (refused.returncode, "Cannot list s3://footage" in refused.stderr) == (1, True)
    batch("archive")
    shutil.rmtree(tmp_path / "remote/_kept")  # the results of the video that was replaced
    assert contents(tmp_path / "remote") == contents(tmp_path / "index")
    assert list((tmp_path / "remote/_work").glob("*.copy*")) == []


def test_replay_joins_a_cameras_clips(batch, cli, tmp_path):
    """The square crosses the line just where the first clip ends. The third comes after a hole."""
    (tmp_path / "archive").mkdir()
    for name, first in (
        ("gate_20260501_080000", 0),
        ("gate_20260501_080002", 20),
        ("gate_20260501_080020", 40),
        ("yard_20260501_080002", 20),
    ):
        make_clip(tmp_path / f"archive/{name}.mp4", 20, rate=10, first=first, picture=moving_square(4))
    batch("archive")
    (tmp_path / "pipeline.yaml").write_text("lines: {door: [[0.5, 1], [0.5, 0]]}\ntimezone: UTC\ninterval: 10")
    assert cli("replay", "index", "--counts", "c.csv", "-o", "{source}.jsonl").returncode == 0
    tracks = [box["track_id"] for line in records(tmp_path / "gate.jsonl") for box in line["detections"][:1]]
    assert tracks == [None] + [1] * 39 + [None] + [2] * 19
    rows = [
        (row["source"], row["count"], row["coverage"])
        for row in csv_rows(tmp_path / "c.csv")
        if row["direction"] == "in"
    ]
    assert rows == [("gate", "1", "0.4"), ("gate", "", "0.0"), ("gate", "0", "0.2"), ("yard", "0", "0.2")]


@pytest.mark.parametrize(
    "key, camera",
    [
        ("site/cam2_20260501_080000_20260501_081500.mp4", "site/cam2"),
        ("gate/2026-05-01/2026-05-01_08-00-00.mp4", "gate"),
        ("2026_0501_080000_001F.MP4", "F"),
        ("gate/clip_0007.mp4", "gate/clip"),
        ("site/cam12.mp4", "site/cam12.mp4"),
    ],
)
def test_which_camera_a_clip_is_of(key, camera):
    assert camera_of(key, dated=False) == camera
