"""How a running pipeline is doing now, as opposed to since it began."""

from collections import deque
from dataclasses import asdict
from typing import Any, NamedTuple

from vidpipe.pipeline.threaded import BasePipeline
from vidpipe.pipeline.timing import name_bottleneck

_EVERY, _SAMPLES = 0.5, 11  # so figures are over the last five seconds


class _Sample(NamedTuple):
    elapsed: float
    detected: list[int]
    latency: list[float]
    dropped: int
    busy: dict[str, float]


class Monitor:
    def __init__(self, pipeline: BasePipeline, *, live: bool) -> None:
        self._pipeline, self._live = pipeline, live
        count = len(pipeline.ledgers)
        self._samples = deque(
            [_Sample(0, [0] * count, [0.0] * count, 0, dict.fromkeys(pipeline.stages, 0.0))], _SAMPLES
        )

    def sample(self) -> dict[str, Any] | None:
        """None if the last was taken too recently."""
        pipeline, then = self._pipeline, self._samples[0]
        if pipeline.elapsed - self._samples[-1].elapsed < _EVERY and len(self._samples) > 1:
            return None
        ledgers = [asdict(ledger) for ledger in pipeline.ledgers]
        now = _Sample(
            pipeline.elapsed,
            [ledger["detected"] for ledger in ledgers],
            [latency.total for latency in pipeline.latencies],
            sum(ledger["dropped"] for ledger in ledgers),
            {name: sum(stage.busy) for name, stage in pipeline.stages.items()},
        )
        self._samples.append(now)
        for earlier in (then.detected, then.latency):  # sources may have been added since
            earlier.extend([0] * (len(ledgers) - len(earlier)))
        seconds, sources = max(now.elapsed - then.elapsed, 1e-6), []
        for i, ledger in enumerate(ledgers):
            frames, waited = now.detected[i] - then.detected[i], now.latency[i] - then.latency[i]
            sources.append(
                {**ledger, "fps": frames / seconds, "latency": waited / frames if waited and frames else None}
            )
        frames, stages = sum(now.detected) - sum(then.detected), {}
        for name, stage in pipeline.stages.items():
            worked = now.busy[name] - then.busy[name]
            stages[name] = {"seconds": now.busy[name], "ms_per_frame": 1000 * worked / frames if frames else None}
            stages[name]["busy"] = min(1.0, worked / (max(stage.working, 1) * seconds))
        loads = {name: stage["busy"] or 0.0 for name, stage in stages.items()}
        sentence = name_bottleneck(loads, keeping_up=self._live and now.dropped == then.dropped)
        return {
            "seconds": now.elapsed,
            "fps": frames / seconds,
            "bottleneck": sentence,
            "stages": stages,
            "sources": sources,
        }
