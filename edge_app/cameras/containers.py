"""Whether a video file is whole, by its container's own bookkeeping.

OpenCV plays what it can of a damaged file and reports nothing. A count of frames cannot tell either: a trimmed clip,
a longer sound track and an uneven frame rate all make a whole video seem short.
"""

import mmap
import struct
from pathlib import Path

CUT_SHORT, HOLE = "it stops before its end", "a stretch of it is missing"
MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"styp")
MP4_VIDEO_BRANDS = (b"iso", b"mp4", b"qt", b"3g", b"avc", b"M4V")
STREAM_STARTS = (b"\0\0\1\xba", b"\0\0\0\1\x67", b"\0\0\0\1\x40")
"""An MPEG program stream, bare H.264 and bare H.265."""
MATROSKA_MAGIC = b"\x1a\x45\xdf\xa3"
MATROSKA_PARENTS = (b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75")
"""The segment and its clusters, which hold the frames."""
ASF_MAGIC = bytes.fromhex("3026b2758e66cf11")
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
TRANSPORT_SYNC = b"\x47"
TRANSPORT_PACKETS = ((188, 0), (192, 4))
"""The length of a packet and where its sync byte is: in a transport stream, and in a camcorder's `.mts`."""


def has_video_header(path: Path) -> bool:
    """For a file whose suffix says nothing."""
    with path.open("rb") as file:
        head = file.read(1024)
    transport = any(head[offset::length][:4] == TRANSPORT_SYNC * 4 for length, offset in TRANSPORT_PACKETS)
    movie = head[4:8] == b"ftyp" and head[8:12].startswith(MP4_VIDEO_BRANDS)
    return transport or movie or head[8:12] == b"AVI " or head.startswith((MATROSKA_MAGIC, ASF_MAGIC, *STREAM_STARTS))


def damage(path: Path) -> str | None:
    """What is wrong with the file, in words. None too for a format that keeps no books, such as bare H.264."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            if data[4:8] in MP4_FIRST_BOXES:
                return _mp4(data)
            if data[:4] == b"RIFF":
                return _avi(data)
            if data[:4] == MATROSKA_MAGIC:
                return _matroska(data)
            if data[:8] == ASF_MAGIC:
                return _asf(data)
            return _transport_stream(data)
        except (struct.error, IndexError):  # the file ends within a header
            return CUT_SHORT


def _mp4(data: mmap.mmap) -> str | None:
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if size == 1:
            (size,) = struct.unpack_from(">Q", data, at + 8)
        if size < 8:  # the last box need not state its size
            return None
        at += size
        if at > len(data) and kind in (b"mdat", b"moov", b"moof"):  # anything else is a maker's trailer
            return CUT_SHORT
    return None


def _avi(data: mmap.mmap) -> str | None:
    at = promised_end = 0
    while at < promised_end or data[at : at + 4] == b"RIFF":
        kind, size = struct.unpack_from("<4sI", data, at)
        if not all(32 <= letter < 127 for letter in kind):
            return HOLE
        if kind == b"RIFF":
            if size in (0, 0xFFFFFFFF):  # written to a pipe, so the sizes were never filled in
                return None
            promised_end = at + 8 + size
            if promised_end > len(data):
                return CUT_SHORT
        at += 12 if kind in (b"RIFF", b"LIST") else 8 + size + size % 2
    return None


def _matroska(data: mmap.mmap) -> str | None:
    """Each element is an id and a size. The leading zero bits of either give its length in bytes."""
    at, end = 0, len(data)
    while at < end:
        id_length = 9 - data[at].bit_length()
        if id_length > 4 or not data[at + id_length]:
            return HOLE
        kind = data[at : at + id_length]
        at += id_length
        size_length = 9 - data[at].bit_length()
        unknown = 2 ** (7 * size_length) - 1
        size = int.from_bytes(data[at : at + size_length]) & unknown
        at += size_length
        if size != unknown and at + size > len(data):
            return CUT_SHORT
        if kind not in MATROSKA_PARENTS:
            at += size
        elif kind == MATROSKA_PARENTS[0] and size != unknown:
            end = at + size
    return None


def _asf(data: mmap.mmap) -> str | None:
    if (at := data.find(ASF_PROPERTIES, 0, 2**16)) < 0:
        return None
    (promised_size,) = struct.unpack_from("<Q", data, at + 40)
    return CUT_SHORT if promised_size > len(data) else None


def _transport_stream(data: mmap.mmap) -> str | None:
    for length, offset in TRANSPORT_PACKETS:
        if data[offset : offset + 4 * length : length] == TRANSPORT_SYNC * 4:
            # A recorder may pad its file with zeros.
            if data[offset::length].rstrip(b"\0").strip(TRANSPORT_SYNC):
                return HOLE
            return CUT_SHORT if any(data[len(data) // length * length :]) else None
    return None
