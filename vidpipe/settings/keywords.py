"""The Python API's keywords. `python -m vidpipe.settings.generate` writes this file from fields.py: do not edit it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import Any, Literal, TypedDict

StrPath = str | PathLike[str]
Points = Sequence[Sequence[float]]


class RunKeywords(TypedDict, total=False):
    """The settings of `vidpipe.detect` and `vidpipe.Stream`. None stands for "not given"."""

    score: float | None
    weak_score: float | None
    classes: Sequence[str] | set[str] | None
    roi: Sequence[float] | str | None
    tiles: tuple[int, int] | int | str | None
    crop_model: StrPath | None
    crop_classes: Sequence[str] | set[str] | None
    crop_all: bool | None
    output: StrPath | Sequence[StrPath] | None
    format: Literal["jsonl", "parquet", "csv", "coco", "mot"] | None
    events: StrPath | None
    counts: StrPath | None
    objects: StrPath | None
    thumbnails: StrPath | None
    report: StrPath | None
    blur: Sequence[str] | set[str] | None
    draw: bool | None
    encoder: Literal["auto", "x264", "nvenc"] | None
    video_crf: int | None
    video_preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow"] | None  # fmt: skip  # noqa: E501
    every: int | None
    fps: float | None
    keyframes: bool | None
    motion: bool | None
    motion_threshold: float | None
    motion_refresh: float | str | None
    start: float | str | None
    end: float | str | None
    allow_playlists: bool | None
    track: bool | None
    track_score: float | None
    track_keep: float | str | None
    groups: Mapping[str, Sequence[str]] | str | None
    ignore: Sequence[Points] | Points | str | None
    lines: Mapping[str, Points] | str | None
    zones: Mapping[str, Points] | str | None
    margin: float | None
    ground: Mapping[str, Any] | str | None
    speed_unit: Literal["km/h", "mph"] | None
    interval: float | str | None
    start_time: datetime | str | None
    timezone: str | None
    show: bool | None
    web: bool | None
    web_address: int | str | None
    web_token: str | None
    web_hosts: Sequence[str] | set[str] | None
    alerts: Mapping[str, Mapping[str, Any]] | str | None
    alert_folder: StrPath | None
    pre_roll: float | str | None
    post_roll: float | str | None
    clip_sound: bool | None
    webhook: str | None
    mqtt: str | None
    publish: Literal["all", "alerts"] | None
    home_assistant: bool | None
    discovery_prefix: str | None
    sources: Mapping[str, Any] | None
    reload: bool | None
    max_age: float | str | None
    processes: int | None
    timeout: float | str | None
    transport: Literal["tcp", "udp"] | None
    ca_file: StrPath | None
    insecure: bool | None
    camera_size: tuple[int, int] | int | str | None
    camera_rate: float | None
    camera_format: str | None
    realtime: bool | None
    loop: bool | None
    roll: float | str | None
    max_disk: int | str | None
    labels: StrPath | None
    input_size: tuple[int, int] | int | str | None
    nms_iou: float | None
    max_boxes: int | None
    device: str | None
    runtime: Literal["auto", "fused", "onnxruntime", "openvino"] | None
    precision: Literal["auto", "fp16", "fp32", "bf16", "int8"] | None
    calibration: StrPath | None
    batch_size: int | None
    decoder: Literal["auto", "nvdec", "cpu"] | None
    decoders: int | None


class ReadKeywords(TypedDict, total=False):
    """The settings of `vidpipe.read`. None stands for "not given"."""

    score: float | None
    weak_score: float | None
    classes: Sequence[str] | set[str] | None
    output: StrPath | Sequence[StrPath] | None
    format: Literal["jsonl", "parquet", "csv", "coco", "mot"] | None
    events: StrPath | None
    counts: StrPath | None
    objects: StrPath | None
    thumbnails: StrPath | None
    report: StrPath | None
    blur: Sequence[str] | set[str] | None
    track: bool | None
    track_score: float | None
    track_keep: float | str | None
    link: bool | None
    groups: Mapping[str, Sequence[str]] | str | None
    ignore: Sequence[Points] | Points | str | None
    lines: Mapping[str, Points] | str | None
    zones: Mapping[str, Points] | str | None
    margin: float | None
    ground: Mapping[str, Any] | str | None
    speed_unit: Literal["km/h", "mph"] | None
    interval: float | str | None
    start_time: datetime | str | None
    timezone: str | None
    alerts: Mapping[str, Mapping[str, Any]] | str | None
    sources: Mapping[str, Any] | None


class DetectorKeywords(TypedDict, total=False):
    """The settings of `vidpipe.Detector`. None stands for "not given"."""

    score: float | None
    weak_score: float | None
    classes: Sequence[str] | set[str] | None
    roi: Sequence[float] | str | None
    tiles: tuple[int, int] | int | str | None
    labels: StrPath | None
    input_size: tuple[int, int] | int | str | None
    nms_iou: float | None
    max_boxes: int | None
    runtime: Literal["auto", "fused", "onnxruntime", "openvino"] | None
    precision: Literal["auto", "fp16", "fp32", "bf16", "int8"] | None
    calibration: StrPath | None
    batch_size: int | None
