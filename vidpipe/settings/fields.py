"""Every setting, declared once. Flags, variables, keywords and pipeline.yaml all follow from this file.

After a change here, run `python -m vidpipe.settings.generate`.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from vidpipe.errors import SettingsError
from vidpipe.settings import alert_rules, class_groups, layers, shapes, times, urls, values
from vidpipe.settings.declaring import (
    ALL,
    ANALYSES,
    AUTO,
    DETECTS,
    DETECTS_VIDEO,
    ENCODES,
    NONE,
    READS_MODEL,
    REPLAYS,
    RUNS_MODEL,
    WRITES,
    Changes,
    Command,
    Declaration,
    Group,
    Unset,
)
from vidpipe.settings.ground import SPEED_UNITS, Ground, parse_ground
from vidpipe.settings.layers import check_version as check_version
from vidpipe.settings.layers import parse_entry as parse_entry
from vidpipe.settings.named_sources import NamedSource, parse_sources
from vidpipe.system.formats import FORMATS

_PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")

FIND = Group("What to find", DETECTS, Changes.BOXES)
WRITE = Group("What to write", WRITES, Changes.NOTHING)
FRAMES = Group("Which frames", DETECTS_VIDEO, Changes.BOXES)
COUNT = Group("Tracks and counts", ANALYSES, Changes.RESULTS)
WATCH = Group("Watching", Command.RUN, Changes.NOTHING)
ALERTS = Group("Alerts", Command.RUN, Changes.NOTHING)
CAMERAS = Group("Cameras", Command.RUN, Changes.NOTHING)
MODEL = Group("How the model is read", READS_MODEL, Changes.BOXES)
DEVICE = Group("Where to run", RUNS_MODEL, Changes.SPEED)


@values.kind("Mapping[str, Any]", "YAML")
def _sources(value: Any) -> tuple[NamedSource, ...]:
    return parse_sources(value, DECLARED)


@dataclass(frozen=True)
class Settings:
    """The value of every setting, checked. `Group.setting` explains the arguments."""

    model: str | None = FIND.setting(
        AUTO,
        values.path,
        "A card's name, a card or .onnx file, or hf:owner/repo/file.onnx; auto is the default card.",
        metavar="NAME|PATH",
        commands=READS_MODEL,
        mistaken_for="weights checkpoint",
    )
    score: float = FIND.setting(
        "0.5",
        values.number(0, 1),
        "Boxes from this score up are drawn, and written as `detections`.",
        metavar="S",
        commands=DETECTS_VIDEO | Command.DETECTOR | REPLAYS,
        per_source=True,
        mistaken_for="conf confidence conf_thres threshold thresh min_score min_confidence",
    )
    weak_score: float = FIND.setting(
        "0.1",
        values.number(0, 1),
        "Boxes from this score up to `score` are written as `weak`.",
        metavar="S",
        commands=DETECTS_VIDEO | Command.DETECTOR | REPLAYS,
    )
    classes: tuple[str, ...] | None = FIND.setting(
        ALL,
        values.names,
        "Keep only these labels, such as person,car.",
        commands=DETECTS | REPLAYS,
        per_source=True,
        mistaken_for="categories filter",
    )
    roi: tuple[float, ...] | None = FIND.setting(
        ALL,
        values.rectangle,
        "Detect only in left,top,right,bottom: from 0 to 1 or, if any is over 1, in pixels.",
        commands=RUNS_MODEL,
        mistaken_for="region",
    )
    tiles: tuple[int, int] | str | None = FIND.setting(
        NONE,
        values.grid,
        "Also detect in overlapping tiles, for small objects: auto, or columns and rows such as 3x2.",
        commands=RUNS_MODEL,
        mistaken_for="sahi slices",
    )
    crop_model: str | None = FIND.setting(
        NONE,
        values.path,
        "The card of a classifier or an embedding model, to run on each box.",
        metavar="CARD",
        commands=DETECTS_VIDEO,
        mistaken_for="reid classifier second_model",
    )
    crop_classes: tuple[str, ...] | None = FIND.setting(
        AUTO,
        values.names,
        "The labels whose boxes `crop_model` gets; auto is its card's, or else all.",
        commands=DETECTS_VIDEO,
    )
    crop_all: bool = FIND.setting(
        "false",
        values.boolean,
        "With tracks, run `crop_model` in every frame, and not a few times for each object.",
        commands=DETECTS_VIDEO,
    )

    output: tuple[str, ...] = WRITE.setting(
        "[]",
        values.paths,
        "Files, whose extensions pick their formats, or - for stdout.",
        short_flag="-o",
        mistaken_for="out save",
    )
    format: str | None = WRITE.setting(
        AUTO,
        values.choice(*FORMATS),
        "The format of results; auto goes by the extension.",
        commands=ANALYSES,
        changes=Changes.RESULTS,
    )
    events: str | None = WRITE.setting(
        NONE, values.path, "A JSON Lines file of crossings, zone visits, alerts and outages."
    )
    counts: str | None = WRITE.setting(NONE, values.path, "A CSV file of counts for each interval.")
    objects: str | None = WRITE.setting(
        NONE, values.path, "A .jsonl, .csv or .parquet file with a record for each track. It turns on `track`."
    )
    thumbnails: str | None = WRITE.setting(NONE, values.path, "A folder for a picture of each event.", metavar="DIR")
    report: str | None = WRITE.setting(NONE, values.path, "A JSON file of the run's placement, speed and ledger.")
    blur: tuple[str, ...] | None = WRITE.setting(
        NONE,
        values.names,
        "Hide objects with these labels in every picture. One that is missed is not hidden.",
        commands=ANALYSES,
        changes=Changes.RESULTS,
        mistaken_for="redact anonymize anonymise",
    )
    draw: bool = WRITE.setting(
        "true",
        values.boolean,
        "Draw boxes, trails, lines and tallies on pictures; --no-draw leaves only the blur.",
        commands=ENCODES,
        mistaken_for="blur_only show_boxes hide_boxes",
    )
    encoder: str = WRITE.setting(
        "auto",
        values.choice("auto", "x264", "nvenc"),
        "What encodes annotated video: x264 or nvenc; auto takes NVENC if it passes a short check.",
        commands=ENCODES,
        mistaken_for="codec vcodec",
    )
    video_crf: int = WRITE.setting(
        "23", values.integer(1, 51), "The quality of annotated video, from 1 (best) to 51.", commands=ENCODES
    )
    video_preset: str = WRITE.setting(
        "veryfast",
        values.choice(*_PRESETS),
        "The x264 preset; slower ones make smaller files.",
        metavar="NAME",
        commands=ENCODES,
    )

    every: int = FRAMES.setting(
        "1", values.integer(1, 10**9), "Detect every Nth frame.", mistaken_for="stride vid_stride skip step"
    )
    fps: float | None = FRAMES.setting(
        ALL, values.number(1e-6, 1e6), "Detect at most this many frames per second of video.", per_source=True
    )
    keyframes: bool = FRAMES.setting("false", values.boolean, "Detect keyframes only.")
    motion: bool = FRAMES.setting(
        "false",
        values.boolean,
        "Skip the model while the picture does not change, and reuse the last boxes.",
        per_source=True,
        mistaken_for="motion_gate motion_detection skip_static",
    )
    motion_threshold: float = FRAMES.setting(
        "10",
        values.number(1, 255),
        "With `motion`, the least change that counts, in grey levels of 255; noise raises it.",
        per_source=True,
        mistaken_for="sensitivity motion_sensitivity",
    )
    motion_refresh: float = FRAMES.setting(
        "5s", values.duration, "With `motion`, detect at least this often, changed or not.", per_source=True
    )
    start: float = FRAMES.setting(
        "0",
        values.seconds,
        "Start this long after the first frame: seconds, or [hours:]minutes:seconds.",
        commands=DETECTS_VIDEO | Command.RENDER | Command.MODELS_CHECK,
        mistaken_for="ss from seek",
    )
    end: float | None = FRAMES.setting(
        NONE,
        values.seconds,
        "Stop before this time.",
        commands=DETECTS_VIDEO | Command.RENDER | Command.MODELS_CHECK,
        mistaken_for="to stop until duration",
    )
    allow_playlists: bool = FRAMES.setting(
        "false",
        values.boolean,
        "Let a local playlist or concat list open the files and addresses that it names.",
        commands=Command.RUN | Command.BATCH | Command.RENDER,
        changes=Changes.NOTHING,
    )

    track: bool = COUNT.setting("false", values.boolean, "Give boxes ids. Lines, zones, alerts and blur turn this on.")
    track_score: float | None = COUNT.setting(
        AUTO, values.number(0, 1), "A box from this score up may start a track; auto is `score`.", metavar="S"
    )
    track_keep: float = COUNT.setting(
        "2s",
        values.duration,
        "How long a lost track is waited for; ten times as long if it stood still.",
        mistaken_for="track_buffer",
    )
    link: bool = COUNT.setting(
        "false",
        values.boolean,
        "Track with hindsight: join broken tracks, fill short gaps, and give each track one class.",
        commands=Command.BATCH | REPLAYS,
        mistaken_for="interpolate stitch offline",
    )
    groups: tuple[class_groups.ClassGroup, ...] = COUNT.setting(
        "{}",
        class_groups.groups,
        "Classes that are tracked and counted as one, as in {vehicle: [car, truck, bus]}.",
        mistaken_for="class_groups",
    )
    ignore: tuple[shapes.Points, ...] = COUNT.setting(
        "[]",
        shapes.polygons,
        "Polygons of [x, y] points, from 0 to 1. A box whose foot is in one is dropped.",
        per_source=True,
        mistaken_for="mask exclude",
    )
    lines: tuple[shapes.Shape, ...] = COUNT.setting(
        "{}",
        shapes.lines,
        "By name, as in {door: [[0.5, 1], [0.5, 0]]}. `in` is left to right, looking from the first point.",
        per_source=True,
    )
    zones: tuple[shapes.Shape, ...] = COUNT.setting(
        "{}", shapes.zones, "Polygons by name, as in {yard: [[0, 0], [1, 0], [1, 0.5]]}.", per_source=True
    )
    margin: float = COUNT.setting(
        "0.02", values.number(0, 0.25), "How far past a line or a zone's edge counts, as a share of the shorter side."
    )
    ground: Ground | None = COUNT.setting(  # noqa: RUF009 (it is a tuple)
        NONE,
        parse_ground,
        "For speeds: {points: [the four corners of a rectangle on the ground], metres: [its two sides]}.",
        per_source=True,
        mistaken_for="calibration homography perspective speed",
    )
    speed_unit: str = COUNT.setting("km/h", values.choice(*SPEED_UNITS), "The unit of speeds: km/h or mph.")
    interval: float = COUNT.setting("15m", values.duration, "The length of a row of counts.")
    start_time: str | None = COUNT.setting(
        AUTO,
        times.moment,
        "When a file's first frame was recorded, as 2026-05-01T08:00; auto reads its name, then its metadata.",
        per_source=True,
    )
    timezone: str | None = COUNT.setting(
        Unset("local"),
        times.time_zone,
        "A name such as Europe/Paris, or an offset such as UTC+2: for counts, and start times with no offset.",
        mistaken_for="tz",
    )

    show: bool | None = WATCH.setting(
        AUTO,
        values.boolean,
        "Open a window, which q closes; auto does for a webcam, if nothing else is asked for.",
        mistaken_for="display view preview",
    )
    web: bool = WATCH.setting("false", values.boolean, "Serve a page with every source, /metrics and /healthz.")
    web_address: tuple[str, int] = WATCH.setting(
        "8080", values.listener, "A port on loopback, or HOST:PORT, which needs `web_token`.", mistaken_for="port host"
    )
    web_token: str | None = WATCH.setting(
        NONE,
        values.text,
        "What a browser or scraper must present; best set as VIDPIPE_WEB_TOKEN.",
        secret=True,
        flag=False,  # other users of the machine can read a command line
    )
    web_hosts: tuple[str, ...] | None = WATCH.setting(
        NONE, values.names, "Other names that the page is reached by, as behind a proxy."
    )

    alerts: tuple[alert_rules.Rule, ...] = ALERTS.setting(
        "{}",
        alert_rules.rules,
        "Rules by name, with classes, zone or line, direction, min_dwell, min_size, hours and cooldown.",
        commands=Command.RUN | Command.REPLAY,
        per_source=True,
        mistaken_for="rules alarms notify",
    )
    alert_folder: str | None = ALERTS.setting(
        AUTO, values.path, "For alerts' snapshots and clips; auto is ./alerts, and none from Python.", metavar="DIR"
    )
    pre_roll: float = ALERTS.setting("5s", values.duration, "How long before its alert a camera's clip starts.")
    post_roll: float = ALERTS.setting("10s", values.duration, "How long after its alert a camera's clip ends.")
    clip_sound: bool = ALERTS.setting("true", values.boolean, "Keep the camera's sound in clips.", per_source=True)
    webhook: str | None = ALERTS.setting(
        NONE, urls.parser("http", "https"), "An http(s) address that each event is posted to.", secret=True
    )
    mqtt: str | None = ALERTS.setting(
        NONE,
        urls.parser("mqtt", "mqtts"),
        "Where each event is published: mqtt(s)://[user:password@]host[:port][/topic].",
        secret=True,
    )
    publish: str = ALERTS.setting(
        "all", values.choice("all", "alerts"), "What the webhook and the broker get: all events, or alerts and outages."
    )
    home_assistant: bool = ALERTS.setting(
        "false", values.boolean, "Make each camera a device of Home Assistant's, through the `mqtt` broker."
    )
    discovery_prefix: str = ALERTS.setting("homeassistant", values.text, "Home Assistant's MQTT discovery prefix.")

    sources: tuple[NamedSource, ...] = CAMERAS.setting(
        "{}",
        _sources,
        "By name: an address, or `url` with `user`, `password` and settings of its own.",
        commands=ANALYSES,
        secret=True,
        flag=False,
        mistaken_for="cameras inputs streams",
    )
    reload: bool = CAMERAS.setting(
        "false", values.boolean, "Apply changes to the settings file while running: cameras, shapes and rules."
    )
    max_age: float | None = CAMERAS.setting(
        AUTO,
        values.duration,
        "A live frame that has waited longer is dropped; auto is 1s, and no limit for stdin.",
        commands=Command.RUN | Command.BENCH,
    )
    processes: int | None = CAMERAS.setting(
        AUTO,
        values.integer(1, 32),
        "How many processes the cameras are shared among; auto is 1, or more for over 48 cameras on a large GPU.",
    )
    timeout: float = CAMERAS.setting("5s", values.duration, "A camera that sends no picture for this long is down.")
    transport: str = CAMERAS.setting(
        "tcp", values.choice("tcp", "udp"), "How RTSP is carried: tcp or udp.", per_source=True
    )
    ca_file: str | None = CAMERAS.setting(
        NONE,
        values.path,
        "A PEM file of the authority that signed a camera's, broker's or webhook's TLS certificate.",
        per_source=True,
        mistaken_for="cafile cacert ca_cert tls_ca",
    )
    insecure: bool = CAMERAS.setting(
        "false",
        values.boolean,
        "Accept any TLS certificate, such as a camera's self-signed one.",
        per_source=True,
        mistaken_for="verify tls_verify no_verify",
    )
    camera_size: tuple[int, int] | None = CAMERAS.setting(
        AUTO, values.size, "A webcam's picture size, such as 1280x720.", per_source=True
    )
    camera_rate: float | None = CAMERAS.setting(
        AUTO, values.number(0.01, 1000), "A webcam's frames per second.", per_source=True
    )
    camera_format: str | None = CAMERAS.setting(
        AUTO, values.text, "A webcam's pixel format, such as mjpeg or yuyv422.", per_source=True
    )
    realtime: bool = CAMERAS.setting("false", values.boolean, "Play files at their own speed, as cameras.")
    loop: bool = CAMERAS.setting("false", values.boolean, "Play files as cameras, again and again.")
    roll: float | None = CAMERAS.setting(
        NONE, values.duration, "Start new live result and video files this often, such as 10m."
    )
    max_disk: int | None = CAMERAS.setting(
        NONE, values.disk_size, "Delete the oldest of those files to keep under this size, such as 50GB."
    )

    labels: str | None = MODEL.setting(
        AUTO, values.path, "A text file with one class name on each line; auto takes the model's own."
    )
    input_size: tuple[int, int] | None = MODEL.setting(
        AUTO,
        values.size,
        "Width and height, such as 640x384, for a model that accepts other sizes than its card's.",
        mistaken_for="imgsz img_size image_size size resolution",
    )
    nms_iou: float | None = MODEL.setting(
        AUTO,
        values.number(0, 1),
        "A better box of the same class suppresses above this overlap; 1 turns NMS off.",
        mistaken_for="iou iou_thres nms",
    )
    max_boxes: int | None = MODEL.setting(
        AUTO, values.integer(1, 3000), "The most boxes kept for one picture or tile.", mistaken_for="max_det top_k"
    )

    device: str = DEVICE.setting(
        "auto",
        values.device,
        "Where the model runs: cpu or cuda:N; auto takes a GPU if there is one, and fails if it is unusable.",
        mistaken_for="gpu cuda cpu",
    )
    runtime: str = DEVICE.setting(
        "auto",
        values.choice("auto", "fused", "onnxruntime", "openvino"),
        "fused (vidpipe's GPU kernels), openvino (CPU) or onnxruntime; auto takes the fastest that fits.",
        mistaken_for="backend provider",
    )
    precision: str = DEVICE.setting(
        "auto",
        values.choice("auto", "fp16", "fp32", "bf16", "int8"),
        "fp32, fp16 (GPU), bf16 or int8 (CPU); auto is fp16 or bf16 where that passes its check.",
        changes=Changes.BOXES,
        mistaken_for="half fp16 int8 dtype",
    )
    calibration: str | None = DEVICE.setting(
        AUTO,
        values.path,
        "A video or a folder of images to calibrate int8 on; auto takes the files of the run.",
        changes=Changes.BOXES,
    )
    batch_size: int | None = DEVICE.setting(
        AUTO,
        values.integer(1, 256),
        "Pictures per model call; auto is up to 64 on a GPU and 1 on the CPU.",
        commands=RUNS_MODEL | Command.DOCTOR,
    )
    decoder: str = DEVICE.setting(
        "auto",
        values.choice("auto", "nvdec", "cpu"),
        "nvdec or cpu; auto takes NVDEC where it works, and says why where it does not.",
        commands=DETECTS_VIDEO | Command.MODELS_CHECK,
        mistaken_for="hwaccel",
    )
    decoders: int | None = DEVICE.setting(
        AUTO,
        values.integer(1, 64),
        "How many parts are decoded at once; 1 decodes in sequence.",
        commands=DETECTS_VIDEO | Command.MODELS_CHECK | Command.EVAL,
        mistaken_for="workers threads jobs",
    )

    def __post_init__(self) -> None:
        """Wherever classes are named, a group's name stands for its classes."""
        if not self.groups:
            return
        spelt_out = partial(class_groups.spelt_out, known=self.groups)
        for name in ("classes", "blur"):
            if names := getattr(self, name):
                object.__setattr__(self, name, spelt_out(names))
        object.__setattr__(
            self, "alerts", tuple(rule._replace(classes=spelt_out(rule.classes)) for rule in self.alerts)
        )

    @property
    def floor(self) -> float:
        """The lowest score that is kept."""
        return min(self.score, self.weak_score)

    @property
    def blur_score(self) -> float:
        """The score from which blur follows an object. Raising `score` must not uncover one."""
        return min(self.score, 0.4)

    @property
    def sure_score(self) -> float:
        """The lowest score that may start a track."""
        return self.score if self.track_score is None else self.track_score

    @property
    def tracks(self) -> bool:
        return bool(self.track or self.link or self.lines or self.zones or self.alerts or self.blur or self.objects)

    def entry_for(self, source: str) -> NamedSource | None:
        """The entry of `sources` with this name, or else the first that stands for this address or file."""
        unnumbered = re.sub(r"#\d+$", "", source)  # cameras of one name are numbered
        for name in dict.fromkeys([source, unnumbered]):
            for entry in self.sources:
                if entry.name == name:
                    return entry
            for entry in self.sources:
                if entry.stands_for(name):
                    return entry
        return None

    def for_source(self, source: str) -> "Settings":
        entry = self.entry_for(source)
        return replace(self, **entry.own) if entry else self

    def public(self) -> dict[str, Any]:
        """What may be written down."""
        return {name: getattr(self, name) for name, setting in DECLARED.items() if not setting.secret}


DECLARED: dict[str, Declaration] = {field.name: field.metadata["declared"] for field in fields(Settings)}


def names_of(*changes: Changes, command: Command | None = None) -> tuple[str, ...]:
    """The settings that change one of these things, if any is named, and that the command honours."""
    return tuple(
        name
        for name, setting in DECLARED.items()
        if (not changes or setting.changes in changes) and (command is None or command in setting.commands)
    )


BOXES = names_of(Changes.BOXES)
DETECTION = names_of(Changes.BOXES, Changes.SPEED)
VARIABLES = {name: layers.variable_of(name) for name in DECLARED}


def load_settings(
    given: Mapping[str, Any],
    file: str | os.PathLike[str] | None = None,
    defaults: Settings | None = None,
    *,
    command: Command | None = None,
) -> Settings:
    """Merges the defaults, the file, the variables and `given`: flags or keywords, where None is "not given".

    A setting that `command` does not honour is refused in `given`. From elsewhere, it is left out with a warning.
    """
    settings = replace(defaults or Settings(), **layers.merge(DECLARED, given, file, command))
    if settings.end is not None and settings.end <= settings.start:
        raise SettingsError(f"end ({settings.end:g} s) is not after start ({settings.start:g} s). Raise end.")
    if settings.interval < 1 or (settings.roll or 1) < 1:
        raise SettingsError("interval and roll must be at least 1 s. Raise the one that is less.")
    if settings.home_assistant and not settings.mqtt:
        raise SettingsError("home_assistant needs a broker. Set mqtt to the one that Home Assistant uses.")
    alert_rules.check_shapes(settings)
    return settings
