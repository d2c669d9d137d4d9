"""The table of an engine file, as docs/engines.md gives it."""

import ctypes
import struct

TABLE, ROW = 48, 32


class Digest(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def checksum(content):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    xxh3.restype = Digest
    return bytes(xxh3(bytes(content), ctypes.c_size_t(len(content))))


def sections(content):
    """The offset and size of each section."""
    (n_sections,) = struct.unpack_from("<Q", content, TABLE - 8)
    return [struct.unpack_from("<QQ", content, TABLE + ROW * i) for i in range(n_sections)]


def signed(content):
    """`content` with the checksums that a forger would give it."""
    content, end = bytearray(content), TABLE
    for offset, n_bytes in sections(content):
        end += ROW
        content[end - 16 : end] = checksum(content[offset : offset + n_bytes])
    content[8:24] = checksum(content[24:end])
    return content
