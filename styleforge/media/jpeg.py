"""Parses a JPEG's markers, to tell whether it is whole and whether nvJPEG may decode it."""

import math
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

START, END = b"\xff\xd8", b"\xff\xd9"
SOF0, SOF1, DHT, SOS, DQT, DRI = 0xC0, 0xC1, 0xC4, 0xDA, 0xDB, 0xDD
APP0, ADOBE, COMMENT = 0xE0, 0xEE, 0xFE

_PADDINGS = bytes(16), b"\xfe\xd5" * 8
"""libjpeg reads a few bytes past the last block. These hold no marker, and decode differently."""
_RESTART_INTERVAL = b"\xff\xdd\0\4"
_PLAIN_FRAME = re.compile(
    rb"\x08(....)\x03\x01([\x11\x21\x22])[\0-\3]\x02\x11[\0-\3]\x03\x11[\0-\3]", re.DOTALL
)
"""The frame has 8-bit Y, Cb and Cr, as 4:4:4, 4:2:2 or 4:2:0."""
_PLAIN_SCAN = b"\3\1\x00\2\x11\3\x11\0\x3f\0"
"""One scan holds all three, with one pair of Huffman tables for luma and one for chroma."""
_RESTARTS = bytes(range(0xD0, 0xD8))
_MARKER = re.compile(rb"[^\0\xff\xd0-\xd7]")
"""In a scan, any other byte after FF is stuffing, padding or a restart marker."""


class Geometry(NamedTuple):
    width: int
    height: int
    subsampling: tuple[int, int]
    """The rows and the columns of pixels that share a chroma sample."""

    @property
    def mcus(self) -> int:
        """The number of minimum coded units, each of which has one block of Cb and one of Cr."""
        rows, columns = self.subsampling
        return math.ceil(self.height / (8 * rows)) * math.ceil(self.width / (8 * columns))


class Plain(NamedTuple):
    """A baseline colour JPEG with one scan, as cameras write it."""

    data: bytearray
    """The file without its metadata, and without whatever follows its end marker."""
    geometry: Geometry


def segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields each marker with its whole segment, up to the first scan's or to any flaw."""
    start, marker = len(START), 0
    while marker != SOS and len(head := data[start : start + 4]) == 4:
        mark, marker, length = struct.unpack(">BBH", head)
        if mark != 0xFF or marker == 0xFF or not 2 <= length <= len(data) - start - 2:
            return
        yield marker, data[start : (start := start + 2 + length)]


def is_metadata(marker: int) -> bool:
    return APP0 <= marker <= COMMENT


def as_plain(data: bytes) -> Plain | None:
    """Returns None for any other kind of JPEG, and for one whose markers show damage."""
    header = list(segments(data))
    bodies: dict[int, list[bytes]] = {DQT: [], DHT: [], SOF0: [], DRI: [], SOS: []}
    for marker, segment in header:
        if marker in bodies:
            bodies[marker].append(segment[4:])
        elif not is_metadata(marker) or (marker == ADOBE and segment[15:16] != b"\1"):
            return None  # Adobe's segment may say that the components are RGB.
    frame = _PLAIN_FRAME.fullmatch(b"".join(bodies[SOF0]))
    if not frame or bodies[SOS] != [_PLAIN_SCAN] or not _has_plain_tables(bodies):
        return None
    height, width = struct.unpack(">HH", frame[1])
    columns, rows = divmod(frame[2][0], 16)
    geometry = Geometry(width, height, (rows, columns))
    interval = int.from_bytes(b"".join(bodies[DRI][-1:]), "big")
    start = len(START) + sum(len(segment) for _, segment in header)
    if not (end := _end_of_scan(data, start, (geometry.mcus - 1) // interval if interval else 0)):
        return None
    kept = [segment for marker, segment in header if marker in bodies]
    return Plain(bytearray().join([START, *kept, memoryview(data)[start:end]]), geometry)


def flat(geometry: Geometry) -> bytearray:
    """Returns a JPEG of a single, unusual colour, without the cost of encoding its pixels.

    The first block of each component sets a level. Every other block is two zero bits: no change of
    level, and no coefficient.
    """
    width, height, (rows, columns) = geometry
    frame = struct.pack(">BHHBBB", 8, height, width, 3, 1, 16 * columns + rows)
    # The DC codes are 0 for no change, and 10 for one of four bits. The AC code 0 ends a block.
    dc, ac = bytes([1, 1, *[0] * 14, 0, 4]), bytes([1, *[0] * 15, 0])
    header = {
        DQT: b"\0" + bytes([53] * 64),
        SOF0: frame + b"\0\2\x11\0\3\x11\0",
        DHT: b"\x00" + dc + b"\x10" + ac + b"\x01" + dc + b"\x11" + ac,
        SOS: _PLAIN_SCAN,
    }
    first = "1001110" + "00" * (rows * columns - 1) + "1011010" + "1001000"
    blocks = geometry.mcus * (rows * columns + 2)
    scan = int(first.ljust(32, "0"), 2).to_bytes(4, "big") + bytes(blocks // 4)
    parts = (struct.pack(">BBH", 0xFF, m, 2 + len(body)) + body for m, body in header.items())
    return bytearray().join([START, *parts, scan, END])


def without_end_marker(data: bytes) -> bytes | None:
    """Returns a copy of a one-scan JPEG that fails to decode if picture data is missing.

    Given an end marker, libjpeg fills in whatever is missing. None means that it needs the marker.
    """
    header = dict(segments(data))
    frame, scan = header.get(SOF0) or header.get(SOF1), header.get(SOS)
    if frame and scan and frame[9:10] == scan[4:5] and data.endswith(END):
        return data.removesuffix(END) + _PADDINGS[0]
    return None


def padded_copies(data: bytes, is_progressive: bool) -> Iterator[bytes]:
    """Yields two copies that decode, and to the same picture, only if no picture data is missing.

    A baseline JPEG gets no end marker. A progressive one needs it, and is refused if a missing scan
    or restart interval could go unseen.
    """
    if is_progressive and (_RESTART_INTERVAL in data or not _has_every_scan(data)):
        raise EOFError
    data = data.removesuffix(b"\xff")  # This is the first half of the marker.
    for padding in _PADDINGS:
        yield data + padding + (END if is_progressive else b"")


def _has_plain_tables(bodies: dict[int, list[bytes]]) -> bool:
    """Says whether the quantisation tables have 8 bits, with two DC and two AC Huffman tables."""
    quantisation, huffman, names = b"".join(bodies[DQT]), b"".join(bodies[DHT]), []
    while huffman:
        names.append(huffman[0])
        huffman = huffman[17 + sum(huffman[1:17]) :]
    is_narrow = len(quantisation) % 65 == 0 and max(quantisation[::65], default=4) < 4
    return is_narrow and sorted(names) == [0x00, 0x01, 0x10, 0x11]


def _end_of_scan(data: bytes, start: int, restarts: int) -> int | None:
    """Returns the offset after the end marker, if exactly `restarts` precede it, in order."""
    scan = np.frombuffer(data, np.uint8, offset=start)
    escapes = np.flatnonzero(scan[:-1] == 0xFF)
    codes = scan[1:][escapes].tobytes()
    if not (marker := _MARKER.search(codes)):
        return None
    expected = (_RESTARTS * (restarts // 8 + 1))[:restarts] + END[1:]
    is_whole = codes[: marker.end()].translate(None, b"\0\xff") == expected
    return start + int(escapes[marker.start()]) + len(END) if is_whole else None


def _has_every_scan(data: bytes) -> bool:
    """Says whether the scans' headers promise the last bit of each component's 64 coefficients."""
    frame = data[data.rfind(b"\xff\xc2") :]
    complete = 0
    for scan in re.finditer(rb"\xff\xda\0.([\1-\4])", frame, re.DOTALL):
        components = scan[1][0]
        first, last, bits = frame[scan.end(1) + 2 * components :][:3].ljust(3, b"\1")
        complete += components * (last - first + 1) * (bits % 16 == 0)
    return complete >= 64 * frame[9]
