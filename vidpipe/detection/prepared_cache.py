"""Keeps prepared networks on disk. A warm start reads two files and never imports onnx."""

import contextlib
import json
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from vidpipe.detection.hub import cache_error, cache_folder, sha256_of
from vidpipe.devices.contracts import HeadSpec, InputSpec, Network

RECIPE = 1  # raise it when `prepare` changes what it makes; older entries are then ignored


def _load(graph: Path, facts: Path) -> Network | None:
    with (
        contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(facts) as stored,
    ):
        described = json.loads(str(stored["described"]))
        if graph.is_file() and sha256_of(graph) == described["sha256"]:
            spec = {
                key: tuple(value) if isinstance(value, list) else value for key, value in described["input"].items()
            }
            return Network(
                graph,
                InputSpec(**spec),  # type: ignore[arg-type]
                HeadSpec(**described["head"]),
                stored.get("anchors"),
                described["batches"],
                (stored["boxes"], stored["scores"]),
            )
    return None


def _store(network: Network, facts: Path) -> None:
    described = {
        "sha256": sha256_of(network.path),
        "input": asdict(network.input),
        "head": asdict(network.head),
        "batches": network.batches,
    }
    arrays = {
        "described": np.array(json.dumps(described)),
        "boxes": network.expected[0],
        "scores": network.expected[1],
    }
    if network.anchors is not None:
        arrays["anchors"] = network.anchors
    np.savez(facts, allow_pickle=False, **arrays)


def prepared(key: str, build: Callable[[Path], Network]) -> Network:
    """The cached network for `key`. If it is missing or damaged, `build` writes a graph to the path given."""
    folder = cache_folder("prepared")
    graph, facts = folder / f"{key}-{RECIPE}.onnx", folder / f"{key}-{RECIPE}.npz"
    if network := _load(graph, facts):
        return network
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            network = build(Path(scratch, "graph.onnx"))
            _store(network, Path(scratch, "facts.npz"))
            network.path.replace(graph)
            Path(scratch, "facts.npz").replace(facts)
    except OSError as error:
        raise cache_error(error) from error
    return replace(network, path=graph)
