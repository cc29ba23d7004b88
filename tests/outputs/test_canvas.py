import av
import numpy as np
import pytest

from tests.support.clips import numbered_frame
from vidpipe.outputs.video.canvas import Canvas
from vidpipe.outputs.video.drawing import caption

WHITE = (255, 255, 255)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
def test_yuv_planes_are_drawn_on_in_the_colours_of_rgb(matrix):
    def drawn(canvas):
        canvas.outline(20, 40, 100, 140, 8, (255, 102, 30))
        canvas.label(np.kron([[0, 255, 128]], np.ones((21, 21))), 200, 100, (70, 220, 255))
        canvas.stroke([np.array([[0.0, 200], [383, 200]])], 8, (70, 220, 255))

    rgb = numbered_frame(0)
    space = matrix.replace("bt", "itu")
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuv420p", dst_colorspace=space)
    drawn(
        Canvas(
            *(np.ndarray((p.height, p.width), np.uint8, p, 0, (p.line_size, 1)) for p in frame.planes), matrix=matrix
        )
    )
    drawn(Canvas(rgb))
    for y, x in ((44, 60), (90, 96), (200, 300), (90, 60), (110, 210), (110, 231), (110, 252)):
        assert np.abs(frame.to_ndarray(format="rgb24")[y, x] - rgb[y, x].astype(int)).max() <= 3


def test_an_outline_lies_inside_its_rectangle_and_inside_the_picture():
    rgb, expected = np.zeros((2, 20, 30, 3), np.uint8)
    Canvas(rgb).outline(4, -5, 50, 12, 2, (1, 2, 3))
    expected[:12, 4:] = (1, 2, 3)
    expected[2:10, 6:28] = 0
    assert np.array_equal(rgb, expected)


def test_a_label_is_black_ink_on_its_colour_and_is_cut_at_the_edges():
    rgb, expected = np.zeros((20, 30, 3), np.uint8), np.zeros((20, 30, 3))
    coverage = noise(10, 8).T  # its rows are not contiguous
    coverage[3, :2] = 0, 255
    Canvas(rgb).label(coverage, 24, -3, (255, 102, 30))
    expected[:5, 24:] = (1 - coverage[3:, :6, None] / 255) * (255, 102, 30)
    assert np.abs(rgb - expected).max() <= 1
    assert rgb[0, 24:26].tolist() == [[255, 102, 30], [0, 0, 0]]


@pytest.mark.parametrize("text", ["car 7%", "person 92%", "gate: 3 in, 1 out"])
def test_a_caption_covers_the_same_pixels_in_luma_as_in_chroma(text):
    luma, chroma = np.zeros((720, 1280), np.uint8), np.zeros((2, 360, 640), np.uint8)  # its letters' height is odd
    high = caption(Canvas(luma, *chroma, matrix="bt709"), text, 0, 0, WHITE, below=True)
    assert np.array_equal(luma > 0, chroma[0].repeat(2, 0).repeat(2, 1) > 0)
    assert luma.any(axis=1).sum() == high


@pytest.mark.parametrize("end", [(90, 50), (50, 5), (12, 93), (88, 51), (50, 50)])
def test_a_stroke_has_its_width_at_any_angle(end):
    rgb = np.zeros((100, 100, 3), np.uint8)
    Canvas(rgb).stroke([np.array([(50, 50), end])], 6, WHITE)
    path = np.linspace((50, 50), end, 500)
    points = np.dstack(np.meshgrid(np.arange(100), np.arange(100)))
    distances = np.linalg.norm(points[:, :, None] - path, axis=3).min(axis=2)
    assert (rgb[distances < 2.45] == 255).all() and not rgb[distances > 3.55].any()


def test_paths_are_not_joined():
    rgb = np.zeros((20, 20, 3), np.uint8)
    Canvas(rgb).stroke([np.array([(2, 2), (9, 2), (17, 2)]), np.array([(2, 15), (17, 15)])], 1, WHITE)
    assert rgb.any(axis=(1, 2)).nonzero()[0].tolist() == [2, 15] and rgb[[2, 15], 2:18].all()


@pytest.mark.parametrize("width, height, block", [(1920, 1080, 16), (641, 361, 8)])
def test_a_mosaic_covers_its_area_with_few_cells_and_reaches_no_further_than_a_block(width, height, block):
    before = noise(height, width, 3)
    for seed in range(25):
        corners = np.random.default_rng(seed).integers(0, (width, height), (2, 2))
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), (corners.max(axis=0) + 1).tolist()
        Canvas(after := before.copy()).pixelate([(left, top, right, bottom)])
        area = after[top:bottom, left:right]
        assert np.diff(area, axis=1).any(axis=(0, 2)).sum() < 4 and np.diff(area, axis=0).any(axis=(1, 2)).sum() < 6
        ys, xs = (after != before).any(axis=2).nonzero()
        assert left - block < xs.min() and xs.max() < right + block
        assert top - block < ys.min() and ys.max() < bottom + block


def test_a_mosaics_cells_have_their_mean_and_stand_still_while_the_box_jitters():
    ramp = np.tile(np.arange(256, dtype=np.uint8)[:, None], (256, 1, 3))
    for left, right in (8, 120), (16, 128), (3, 111):
        Canvas(rgb := ramp.copy()).pixelate([(left, 0, right, 256)])
        assert rgb[100, 32:96, 0].tolist() == [48] * 32 + [80] * 32


@pytest.mark.parametrize("width, height", [(1280, 720), (161, 121), (1, 1)])
def test_nothing_is_drawn_off_the_picture(width, height):
    for seed in range(12):
        padded = [noise((height + s >> s) + 128, (width + s >> s) + 128, seed=seed) for s in (0, 1, 1)]
        before = [plane.copy() for plane in padded]
        canvas = Canvas(*(plane[64:-64, 64:-64] for plane in padded), matrix="bt709")
        corners = np.random.default_rng(seed).integers(-40, (width + 40, height + 40) * 2, (4, 4)).tolist()
        canvas.pixelate([corners[0], (-40, -40, width + 40, height + 40)])
        canvas.outline(*corners[1], 40, WHITE)
        canvas.label(noise(21, 75), *corners[2][:2], WHITE)
        canvas.stroke([np.reshape([*corners[3], 1e30, -np.inf, np.nan, 0], (4, 2))], 9, WHITE)
        for plane, old in zip(padded, before, strict=True):
            plane[64:-64, 64:-64] = old[64:-64, 64:-64]
            assert np.array_equal(plane, old)


@pytest.mark.parametrize("chroma", [noise(4, 5), noise(5, 5).astype(float), np.broadcast_to(noise(5), (5, 5))])
def test_planes_that_would_be_unsafe_to_write_are_refused(chroma):
    with pytest.raises(ValueError, match="writable uint8"):
        Canvas(noise(10, 10), chroma, chroma, matrix="bt709")
