"""What a front end may do with the rest of the pipeline."""

import threading
from collections.abc import Sequence
from typing import Any

from vidpipe.pipeline.channel import Channel
from vidpipe.pipeline.contracts import Cropper, Gate, Model, Source, Viewer
from vidpipe.pipeline.keeping import FrameKeeper
from vidpipe.pipeline.ledger import Ledger, Ledgers
from vidpipe.pipeline.messages import LostFrames, OutputMessage, PendingFrame, UnchangedFrame
from vidpipe.pipeline.ordering import ReorderBuffer
from vidpipe.records import Frame, Gap

BATCH_TIMEOUT = 0.02  # the longest, in seconds, that a frame waits for its batch to fill
_VIEWER_LEAD = 192  # a viewer is shown only frames this close to the output, so that it does not jump about


def _output_channel(sources: Sequence[Source], model: Model) -> Channel[OutputMessage]:
    """Among many threads, the output waits for the GIL through most of a round, however many frames that has."""
    detectors = model.detect_threads
    capacity = 4 * detectors + 4
    if detectors > 1 and not any(source.live or source.keeps_pixels for source in sources):
        frames = 4 * capacity  # each message has the boxes of one
        return Channel(frames, detectors, batch=frames, timeout=BATCH_TIMEOUT)
    return Channel(capacity, detectors, batch=4 * detectors)


class Intake:
    """The state that a front end shares with the stages behind it."""

    def __init__(self, sources: Sequence[Source], model: Model, viewer: Viewer | None) -> None:
        self.model = model
        self.ledgers = Ledgers(len(sources))
        self.stopping = threading.Event()
        self.keeper: FrameKeeper | None = None  # set before the start, for a caller that wants pixels
        self.cropper: Cropper | None = None  # likewise, for a crop model
        self.reorder_buffers = [ReorderBuffer() for _ in sources]
        self.to_output = _output_channel(sources, model)
        self._sources = sources
        self._viewer = viewer

    def add_source(self) -> None:
        self.reorder_buffers.append(ReorderBuffer())
        self.ledgers.append(Ledger())

    def lead(self, source: int, sequence: int) -> int:
        """How many frames that one is ahead of the output."""
        return sequence - self.reorder_buffers[source].next

    def is_too_far_ahead(self, source: int, sequence: int, longest_lead: int) -> bool:
        lead = self.lead(source, sequence)
        if self.cropper and self.cropper.must_wait(lead):
            return True
        return lead > longest_lead or (self.keeper is not None and self.keeper.must_wait(lead))

    def record_gap(self, source: int, gap: Gap) -> int:
        """Counts frames that get no result. Returns how many of them the worker's next frame is to report as lost."""
        self.ledgers.receive(source, gap.frames)
        self.ledgers.settle(source, gap.reason, gap.frames)
        if gap.sequence is not None:
            self.to_output.put(LostFrames(source, gap.sequence, gap.frames))
            return 0
        return 0 if gap.reason == "skipped" else gap.frames

    def new_gate(self, source: int) -> Gate | None:
        make = self._sources[source].new_gate
        self.reorder_buffers[source].keeps_boxes = make is not None
        return make() if make else None

    def reuse(self, source: int, frame: Frame, sequence: int, lost: int, reference: int) -> None:
        """Sends a frame past the model, to get the boxes of the one with the sequence number `reference`."""
        self.to_output.put(UnchangedFrame(self._pending(source, frame, sequence, lost, None), reference))

    def resize(self, source: int, frame: Frame, sequence: int, lost: int) -> PendingFrame:
        if self.cropper:
            self.cropper.offer(source, frame)
        return self._pending(source, frame, sequence, lost, self.model.resize(frame.picture))

    def _pending(self, source: int, frame: Frame, sequence: int, lost: int, model_input: Any) -> PendingFrame:
        picture, viewer = frame.picture, self._viewer
        shown = viewer is not None and self.lead(source, sequence) < _VIEWER_LEAD and viewer.claim(source)
        preview = picture.keep() if shown else None
        kept = picture.keep() if self._sources[source].keeps_pixels else None
        if self.keeper:
            kept = self.keeper.keep(picture)
        return PendingFrame(
            source,
            sequence,
            frame.number,
            round(frame.time, 6),  # as it is stored, so that a replay sees the same
            picture.layout.shown,
            model_input,
            lost,
            frame.arrived,
            frame.wall_time,
            preview,
            kept,
        )
