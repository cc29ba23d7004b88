"""From a model's name to a model on a device. Every step down from the fast path is announced."""

from collections.abc import Callable
from pathlib import Path

from vidpipe.config import Settings
from vidpipe.detection.cards import Card, find_card
from vidpipe.detection.hub import fetch
from vidpipe.detection.labels import COCO, Labels
from vidpipe.detection.model import Identity, LoadedModel, class_ids
from vidpipe.detection.prepared_cache import prepared
from vidpipe.detection.stock import StockEngine
from vidpipe.devices.contracts import Engine, InputSpec, Network
from vidpipe.devices.cpu.engine import CpuEngine
from vidpipe.errors import ModelError, SettingsError, VidpipeError, brief

Warn = Callable[[str], None]


class _StepDown(Exception):
    """Only the stock graph is left. The message says why."""


def _prepare(path: Path, out: Path) -> Network:
    from vidpipe.detection.graphs import CannotPrepare
    from vidpipe.detection.prepare import prepare

    try:
        return prepare(path, out)
    except CannotPrepare as reason:
        raise _StepDown(str(reason)) from reason


def _labels(card: Card, network: Network | None) -> Labels:
    if card.labels is not None:
        return Labels(card.labels)
    if network is None:
        return Labels()
    head = network.head
    return Labels(COCO if head.classes == 91 else {i: Labels()[i] for i in range(head.first_class, head.classes)})


def _engine(network: Network, settings: Settings, gpu: int | None, streaming: bool, warn: Warn) -> Engine:
    floor = min(settings.score, settings.weak_score) - 5e-5  # scores are rounded to four places later
    if gpu is None:
        return CpuEngine(network, floor, settings.batch_size, streaming=streaming)
    from vidpipe.devices.cuda.engine import Disagrees, open_engine

    fitting = max(1, min(32, 7_000_000 // (network.input.width * network.input.height)))
    try:
        return open_engine(
            network,
            floor,
            gpu,
            runtime=settings.runtime,
            precision=settings.precision,
            batch_size=settings.batch_size or (fitting if streaming else 1),
            warn=warn,
        )
    except Disagrees as error:
        if (settings.runtime, settings.precision) != ("auto", "auto"):
            raise
        raise _StepDown("on this GPU, its prepared form gives other results") from error


def load_model(settings: Settings, gpu: int | None, warn: Warn, *, streaming: bool = True) -> LoadedModel:
    """`streaming` tunes for many frames a second; without it, for one picture's latency."""
    if gpu is None and (settings.precision == "fp16" or settings.runtime == "fused"):
        raise SettingsError("fp16 and the fused runtime need a GPU. On the CPU, leave precision and runtime at auto.")
    card = find_card(settings.model)
    path, sha256 = fetch(card)
    network, engine = None, None
    try:
        network = prepared(sha256, lambda out: _prepare(path, out))
        class_ids(settings.classes or (), _labels(card, network))  # fail before the slow part
        engine, spec = _engine(network, settings, gpu, streaming, warn), network.input
    except _StepDown as reason:
        try:
            engine, spec = StockEngine(path, gpu), InputSpec(1, 1)
        except VidpipeError:
            raise
        except Exception as error:
            raise ModelError(f"ONNX Runtime cannot load {path}: {brief(error)}. Export the model again.") from error
        warn(f"{card.name} runs as the stock graph, which is much slower: {reason}.")
    return LoadedModel(Identity(card.name, sha256, _labels(card, network)), engine, spec, settings)
