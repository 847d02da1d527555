"""Undoes a body's Content-Encoding, without ever holding much more than a limit."""

import sys
import zlib
from collections.abc import Callable
from typing import Protocol

import brotli  # type: ignore[import-untyped]

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_LAYERS = 5
_STEP_BYTES = 16 * 2**10
_GZIP_MAGIC = (b"\x1f\x8b",)
_ZSTD_MAGIC = (b"\x28\xb5\x2f\xfd", *(bytes([first, 0x2A, 0x4D, 0x18]) for first in range(0x50, 0x60)))


class TooLarge(Exception):
    pass


class Corrupt(ValueError):
    pass


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def decompress(data: bytes, content_encoding: str, limit: int) -> bytes:
    """Ignores a name that is no compression, such as `identity` or a misplaced `UTF-8`."""
    layers = [name for name in map(str.strip, content_encoding.lower().split(",")) if name in _CODINGS]
    if len(layers) > _MAX_LAYERS:
        raise Corrupt(f"it is compressed more than {_MAX_LAYERS} times over")
    for name in reversed(layers):
        try:
            data = data and _CODINGS[name](data, limit)
        except (EOFError, zlib.error, zstd.ZstdError, brotli.error):
            raise Corrupt(f"it is cut short or is not the {name} that its Content-Encoding names") from None
    return data


def _gzip(data: bytes, limit: int) -> bytes:
    return _frames(data, limit, lambda: zlib.decompressobj(16 + zlib.MAX_WBITS), _GZIP_MAGIC)


def _deflate(data: bytes, limit: int) -> bytes:
    """Some servers leave out zlib's header."""
    has_header = data[0] & 0x0F == zlib.DEFLATED
    return _frames(data, limit, lambda: zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS), ())


def _zstd(data: bytes, limit: int) -> bytes:
    return _frames(data, limit, zstd.ZstdDecompressor, _ZSTD_MAGIC)


def _brotli(data: bytes, limit: int) -> bytes:
    decompressor = brotli.Decompressor()
    content: bytes = decompressor.process(data, output_buffer_limit=limit + 1)
    if len(content) > limit:
        raise TooLarge
    if not decompressor.is_finished():
        raise EOFError
    return content


def _frames(data: bytes, limit: int, begin: Callable[[], _Decompressor], magic: tuple[bytes, ...]) -> bytes:
    """Reads on while another frame follows. Anything else there, such as a script's last line break, is dropped."""
    content, position = bytearray(), 0
    while not position or data.startswith(magic, position):
        frame = begin()
        while not frame.eof:
            # In steps, because each frame's end copies all that was fed after it.
            if not (step := data[position : position + _STEP_BYTES]):
                raise EOFError
            position += len(step)
            content += frame.decompress(step, limit + 1 - len(content))
            if len(content) > limit:
                raise TooLarge
        position -= len(frame.unused_data)
    return bytes(content)


_CODINGS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
