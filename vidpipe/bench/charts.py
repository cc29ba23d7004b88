"""The benchmarks as pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure as Sheet

from vidpipe.bench.figures import Figure
from vidpipe.bench.resize_matrix import SHARE
from vidpipe.bench.throughput import DECODE, OURS, PLAIN

_BLUE, _GREY = "#1668c1", "#a3abb5"


def _bare(axes: Any, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)


def speed_chart(figures: Sequence[Figure], caption: str, path: Path) -> bool:
    """Returns whether there was anything to draw."""
    named = {figure.name: figure for figure in figures}
    bars = [named[name] for name in ("decode and network alone allow", DECODE, OURS, PLAIN) if name in named]
    bars = bars[:1] + bars[-2:] if bars else []
    batches = [figure for figure in figures if figure.name.startswith("detector, batch ")]
    if not bars and not batches:
        return False
    sheet = Sheet((10, 3), dpi=110, layout="constrained")
    panels = list(sheet.subplots(1, bool(bars) + bool(batches), squeeze=False)[0])
    if bars:
        axes = panels.pop(0)
        colours = [_BLUE if figure.name == OURS else _GREY for figure in bars]
        drawn = axes.barh([figure.name for figure in bars], [figure.median for figure in bars], 0.6, color=colours)
        axes.bar_label(drawn, fmt="{:,.0f}", padding=4)
        axes.margins(x=0.15)
        _bare(axes, "One file, frames per second")
    if batches:
        axes = panels.pop(0)
        sizes = [figure.name.split()[-1] for figure in batches]
        axes.bar_label(axes.bar(sizes, [one.median for one in batches], 0.6, color=_BLUE), fmt="{:,.0f}", fontsize=8)
        axes.margins(y=0.12)
        _bare(axes, "Detector alone, images per second by batch size")
    sheet.supxlabel(caption, fontsize=8, color="#555555", parse_math=False)
    sheet.savefig(path)
    return True


def resize_chart(matrices: Mapping[str, list[list[float]]], labels: list[str], caption: str, path: Path) -> None:
    columns = min(len(matrices), 4)
    rows = -(-len(matrices) // columns)
    sheet = Sheet((5.2 * columns, 4.6 * rows), dpi=80, layout="constrained")
    times = np.array([matrix for name, matrix in matrices.items() if name != SHARE])
    for i, (name, matrix) in enumerate(matrices.items()):
        axes = sheet.add_subplot(rows, columns, i + 1)
        scale = Normalize(0, 140) if name == SHARE else LogNorm(times.min(), times.max())
        axes.imshow(matrix, cmap="Greens" if name == SHARE else "Blues", norm=scale)
        for (row, column), value in np.ndenumerate(np.array(matrix)):
            if not np.isnan(value):
                text = f"{value:.0f}" if value >= 100 or name == SHARE else f"{value:.3g}"[:4]
                ink = "white" if scale(value) > 0.6 else "black"
                axes.text(column, row, text, ha="center", va="center", fontsize=8, color=ink)
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
        axes.set_yticks(range(len(labels)), labels)
        axes.set(title=name if name == SHARE else f"{name}, µs per image", xlabel="to", ylabel="from")
    sheet.suptitle(caption, parse_math=False)
    sheet.savefig(path)
