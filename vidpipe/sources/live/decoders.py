"""Where a camera is decoded: on NVDEC if that can take it, and otherwise on the CPU, with a warning.

A GPU has room for only so many decoders. Once it has refused one, a camera that falls behind gives its own back until
its next keyframe, and any camera may take that. Under overload the CPU would otherwise go to the few that came last.
"""

from collections.abc import Callable
from functools import partial

from vidpipe.devices.device import Device
from vidpipe.errors import DeviceError
from vidpipe.settings.fields import Settings
from vidpipe.sources.decode.decoder import CpuDecoder, Decoder
from vidpipe.sources.live.packet_buffer import TimedPacket
from vidpipe.system.host import cores
from vidpipe.system.log import warn


class CameraDecoders:
    """Makes one camera's decoders. `cameras` share the machine, and a `lossless` one may be held up by its threads."""

    def __init__(self, name: str, settings: Settings, device: Device, cameras: int, *, lossless: bool) -> None:
        self._demanded = settings.decoder == "nvdec"
        if self._demanded and not device.is_gpu:
            raise DeviceError("NVDEC needs a GPU, and this run is on the CPU. Pass --device cuda:0 or --decoder cpu.")
        self._name = name
        self._device = device
        self._cameras = cameras
        self._lossless = lossless
        # The CPU decodes a few cameras with less delay, and NVDEC takes over where they would use half the cores.
        self.tries_nvdec = device.is_gpu and (self._demanded or (settings.decoder == "auto" and 2 * cameras > cores()))
        self.are_scarce: Callable[[], bool] = lambda: False  # whether the GPU has refused a decoder
        self._why_not_nvdec = ""
        self._was_refused = False  # whether its latest decoder was
        self._warned: set[str] = set()

    @property
    def place(self) -> str:
        if self._why_not_nvdec:
            return f"cpu (FFmpeg; not NVDEC: {self._why_not_nvdec})"
        return f"{self._device.name} (NVDEC)" if self.tries_nvdec else "cpu (FFmpeg)"

    def make(self, key: TimedPacket) -> Decoder:
        """For the packets from that keyframe on."""
        was_refused, self._was_refused = self._was_refused, False
        if self.tries_nvdec and not was_refused and (decoder := self._on_nvdec(key)):
            self._why_not_nvdec = ""
            return decoder
        # Each further thread holds one more frame back, so only pictures that one core cannot decode get them.
        large = key.info.layout.width * key.info.layout.height > 1920 * 1088
        return CpuDecoder(key.info, min(4, max(1, cores() // self._cameras)) if large or self._lossless else 1)

    def note_refusal(self) -> None:
        """Its decoder has raised DecoderFull, so the next is to be the CPU's."""
        self._was_refused = True
        self._note_no_room()

    def _on_nvdec(self, key: TimedPacket) -> Decoder | None:
        from vidpipe.sources.decode import nvdec, nvdec_sessions

        self.are_scarce = partial(nvdec_sessions.are_scarce, self._device.index)
        if nvdec_sessions.are_all_taken(self._device.index):
            self._note_no_room()
            return None
        try:
            return nvdec.Nvdec(key.info, self._device.index, key.packet).decoder()
        except nvdec_sessions.NvdecUnavailable as reason:
            self._step_down(str(reason))
            self.tries_nvdec = False
            return None

    def _note_no_room(self) -> None:
        self._step_down(f"{self._device.name} has no room for another decoder")

    def _step_down(self, reason: str) -> None:
        if self._demanded:
            remedy = "Leave --decoder at auto, which then takes the CPU"
            raise DeviceError(f"Cannot decode {self._name} on NVDEC: {reason}. {remedy}.") from None
        self._why_not_nvdec = reason
        if reason not in self._warned:
            self._warned.add(reason)
            warn(f"{self._name} is decoded on the CPU: {reason}.")
