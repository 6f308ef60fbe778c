import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest

from edge_app import AisledError, read_image
from edge_app.core.images import encode, list_images, resize, to_bgr


def test_a_photo_is_turned_by_its_exif_tag(tmp_path):
    picture, exif = PIL.Image.new("RGB", (40, 20)), PIL.Image.Exif()
    picture.paste("red", (0, 0, 20, 20))
    exif[0x0112] = 6
    picture.save(tmp_path / "a.jpg", exif=exif)
    image = read_image(tmp_path / "a.jpg")
    assert image.shape == (40, 20, 3) and image[5, 10, 2] > 240 > 15 > image[35, 10, 2]


@pytest.mark.parametrize(
    ("pixel", "kind", "bgr"),
    [
        (100, np.uint8, [100] * 3),
        (100 * 257, np.uint16, [100] * 3),
        ([2570, 5140, 7710], np.uint16, [10, 20, 30]),
        ([10, 20, 30, 255], np.uint8, [10, 20, 30]),
        ([10, 20, 30, 0], np.uint8, [255] * 3),
    ],
)
def test_grey_alpha_and_16_bit(pixel, kind, bgr):
    array = np.full((4, 4, *np.shape(pixel)), pixel, kind)
    assert read_image(encode(array, ".png"))[0, 0].tolist() == to_bgr(array)[0, 0].tolist() == bgr


@pytest.mark.parametrize("side", [9000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    png, header = (
        encode(np.zeros((1, 1), np.uint8), ".png"),
        b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0),
    )
    with pytest.raises(AisledError, match="megapixels"):
        read_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_a_truncated_picture_is_refused(store):
    with pytest.raises(AisledError, match="cannot be read"):
        read_image(encode(store.shelf())[:9000])


@pytest.mark.parametrize(
    "array", [np.zeros((4, 4, 3)), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 4), np.uint8), None]
)
def test_an_array_that_is_no_image_is_refused(array):
    with pytest.raises(AisledError, match="an image must be"):
        to_bgr(array)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.uint8([0, 255]), (900, 650))
    assert resize(stripes, (100, 100)).std() < cv2.resize(stripes, (100, 100)).std() / 10 + 1


def test_numbered_pictures_come_in_the_order_of_their_numbers(tmp_path):
    names = ["2.png", "10.png", "cam1-9.AVIF", "Cam1-10.jfif", "cam2-1.heic", "raw.dng"]
    for name in [*names, "._2.png", "notes.txt"]:
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == names
    with pytest.raises(AisledError, match=r"raw\.dng is in a format"):
        read_image(tmp_path / "raw.dng")


@pytest.mark.parametrize("suffix", [".avif", ".gif", ".jp2", ".ppm", ".jfif"])
def test_other_formats_are_read_and_refused_when_cut_short(tmp_path, store, suffix):
    PIL.Image.fromarray(store.shelf()[:96, :96, ::-1]).save(path := tmp_path / f"a{suffix}")
    assert cv2.absdiff(read_image(path), store.shelf()[:96, :96]).mean() < 10
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(AisledError, match=path.name):
        read_image(path)
