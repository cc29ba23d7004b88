"""One file for each kind of detector: how to recognise it, cut out its network, and read its outputs."""

from vidpipe.detection.families.base import Family
from vidpipe.detection.families.detr import Detr
from vidpipe.detection.families.rt_detr import RtDetrOriginal, RtDetrTransformers, RtDetrUltralytics
from vidpipe.detection.families.yolo_nms_free import YoloNmsFree
from vidpipe.detection.families.yolov5 import YoloV5
from vidpipe.detection.families.yolov8 import YoloV8
from vidpipe.detection.families.yolox import Yolox

# An SSD export holds its own resizing and NMS, so tf_ssd.py cuts the network out where these add to it.
SSD = "tf-ssd"
READERS: tuple[type[Family], ...] = (
    Yolox,
    YoloV5,
    YoloV8,
    YoloNmsFree,
    Detr,
    RtDetrTransformers,
    RtDetrOriginal,
    RtDetrUltralytics,
)
NAMES = (SSD, *dict.fromkeys(reader.name for reader in READERS))
