"""Draws boxes and labels, in proportion to the picture."""

import colorsys
import functools

import numpy as np

from vidpipe.devices.host import opencv
from vidpipe.records import Detections, Pixels


@functools.cache
def colour_of(class_id: int) -> tuple[int, ...]:
    """Bright enough for black text. Steps of the golden ratio keep neighbouring ids apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((class_id * 0.618034 + 0.7) % 1, 0.6, 1))


def text_height(width: int, height: int) -> int:
    """In pixels: a fixed share of the picture, but never too small to read."""
    return max(11, round(min(width, height) / 42))


def _ink(text: str, tall: int, pad: int) -> Pixels:
    """The text's coverage, from 0 to 255. OpenCV knows more alphabets; Pillow also works without libGL."""
    if (cv2 := opencv()) is not None:
        font, weight = cv2.FONT_HERSHEY_SIMPLEX, max(1, round(tall / 12))
        size = tall / cv2.getTextSize("H", font, 1.0, weight)[0][1]
        ink = np.zeros((tall + 2 * pad, cv2.getTextSize(text, font, size, weight)[0][0] + 2 * pad), np.uint8)
        cv2.putText(ink, text, (pad, tall + pad // 2), font, size, 255, weight, cv2.LINE_AA)
        return ink
    from PIL import Image, ImageDraw, ImageFont

    face = ImageFont.load_default(tall * 1.1)
    sheet = Image.new("L", (round(face.getlength(text)) + 2 * pad, tall + 2 * pad))
    ImageDraw.Draw(sheet).text((pad, tall + pad // 2), text, 255, face, anchor="ls")
    return np.asarray(sheet)


@functools.lru_cache(maxsize=512)
def _tag(text: str, class_id: int, tall: int) -> Pixels:
    ink = _ink(text, tall, max(2, tall // 4))
    tag: Pixels = ((1 - ink[..., None] / 255) * colour_of(class_id)).astype(np.uint8)
    return tag


def draw(image: Pixels, found: Detections, scale: float = 1.0) -> Pixels:
    """Draws on the RGB `image` in place. `scale` takes the boxes' pixels to the image's."""
    height, width = image.shape[:2]
    tall = text_height(width, height)
    line = max(2, round(tall / 8))
    boxes = (found.boxes * scale).round().astype(int).tolist()
    each = list(zip(boxes, found.class_ids.tolist(), found.labels, found.scores.tolist(), strict=True))[::-1]
    for (x1, y1, x2, y2), class_id, _, _ in each:
        box = image[y1:y2, x1:x2]
        box[:line] = box[-line:] = box[:, :line] = box[:, -line:] = colour_of(class_id)
    # Labels go over every outline, and the best one goes last.
    for (x1, y1, _, _), class_id, label, score in each:
        tag = _tag(" ".join(f"{label} {score:.0%}".split()), class_id, tall)[:height, :width]
        high, long = tag.shape[:2]
        left, top = min(x1, width - long), y1 - high if y1 >= high else min(y1, height - high)
        image[top : top + high, left : left + long] = tag
    return image
