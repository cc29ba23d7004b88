"""Flags that several commands share. Values arrive as text, and config.py checks them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vidpipe.config import Settings, load_settings


def option(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description, show_default=False)


Text = str | None
Config = Annotated[Text, option("FILE", "Settings file. Default: ./pipeline.yaml, if there is one.", "--config")]
Model = Annotated[Text, option("NAME|PATH", "A card's name, a card or .onnx file, or hf:owner/repo/file.", "--model")]
Labels = Annotated[Text, option("FILE", "Class names, one on each line.", "--labels")]
InputSize = Annotated[Text, option("WxH", "The model's input size, if it accepts others.", "--input-size")]
NmsIou = Annotated[Text, option("IOU", "The overlap above which NMS suppresses. 1 turns it off.", "--nms-iou")]
MaxBoxes = Annotated[Text, option("N", "The most boxes kept for one picture or tile.", "--max-boxes")]
Roi = Annotated[Text, option("L,T,R,B", "Detect only here: shares from 0 to 1, or pixels.", "--roi")]
Tiles = Annotated[Text, option("auto|CxR", "Also detect in overlapping tiles, for small objects.", "--tiles")]
Device = Annotated[Text, option("auto|cpu|cuda:N", "Where the model runs. It never moves silently.", "--device")]
Runtime = Annotated[Text, option("auto|fused|onnxruntime", "What runs the network on a GPU.", "--runtime")]
Precision = Annotated[Text, option("auto|fp16|fp32", "The network's precision on a GPU.", "--precision")]
BatchSize = Annotated[Text, option("N", "Pictures per model call.", "--batch-size")]
Decoder = Annotated[Text, option("auto|nvdec|cpu", "What decodes the video.", "--decoder")]
Decoders = Annotated[Text, option("N", "How many parts are decoded at once.", "--decoders")]


def config_file(config: str | None) -> str | None:
    return config or ("pipeline.yaml" if Path("pipeline.yaml").is_file() else None)


def settings_from(flags: dict[str, Any], *others: str) -> Settings:
    """`flags` is a command's `locals()`, and `others` names those of its arguments that are not settings."""
    given = {name: value for name, value in flags.items() if name not in ("config", *others) and value != []}
    return load_settings(given, config_file(flags["config"]))
