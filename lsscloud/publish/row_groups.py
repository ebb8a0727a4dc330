"""One Parquet file from row groups that were encoded apart, so that workers can share the job.

Each part is a whole Parquet file of one row group. Its pages are copied as they are. Only the
offsets in its footer must move, which pyarrow cannot do, so the footer's Thrift is walked here.
"""

import io
from collections.abc import Iterable
from typing import IO

import pyarrow.parquet as pq

_MAGIC = b"PAR1"
#: Paths of field ids in parquet.thrift's FileMetaData: of the row group's first page, and of
#: each column's metadata, data pages, index page and dictionary page.
_OFFSETS = ((4, 5), (4, 1, 2), (4, 1, 3, 9), (4, 1, 3, 10), (4, 1, 3, 11))
_ORDINAL = (4, 7)
#: The types of Thrift's compact protocol that such a footer has.
_BOOLEANS, _INTEGERS, _BINARY, _LIST, _STRUCT = (1, 2), (4, 5, 6), 8, 9, 12
_BYTES_OF_OTHERS = {1: 1, 2: 1, 3: 1, 7: 8}


def join_row_groups(parts: Iterable[bytes], file: IO[bytes]) -> None:
    """Write `parts`, which have one schema and no page index, to `file` in turn."""
    position, joined = file.write(_MAGIC), None
    for number, part in enumerate(parts):
        start = len(part) - 8 - int.from_bytes(part[-8:-4], "little")
        shifts = dict.fromkeys(_OFFSETS, position - len(_MAGIC)) | {_ORDINAL: number % 2**15}
        footer = _Footer(part[start:-8], shifts).shifted()
        own = pq.read_metadata(io.BytesIO(_MAGIC + footer + _sized(footer)))
        if joined is None:
            joined = own
        else:
            joined.append_row_groups(own)
        position += file.write(memoryview(part)[len(_MAGIC) : start])
    assert joined is not None
    joined.write_metadata_file(whole := io.BytesIO())
    file.write(whole.getvalue().removeprefix(_MAGIC))


def _sized(footer: bytes) -> bytes:
    return len(footer).to_bytes(4, "little") + _MAGIC


class _Footer:
    """Copies Thrift, adding to the integers at the paths in `shifts`."""

    def __init__(self, data: bytes, shifts: dict[tuple[int, ...], int]) -> None:
        self._source, self._shifts, self._copy = io.BytesIO(data), shifts, bytearray()

    def shifted(self) -> bytes:
        self._value(_STRUCT, ())
        return bytes(self._copy)

    def _value(self, kind: int, path: tuple[int, ...]) -> None:
        if kind in _INTEGERS:
            self._varint(2 * self._shifts.get(path, 0), path == _ORDINAL)
        elif kind == _BINARY:
            self._bytes(self._varint())
        elif kind == _LIST:
            count, member = divmod(self._bytes(1)[0], 16)
            for _ in range(self._varint() if count == 15 else count):
                self._value(member, path)
        elif kind == _STRUCT:
            field = 0
            while header := self._bytes(1)[0]:
                field = field + (header >> 4) if header >> 4 else self._varint() >> 1
                if header & 15 not in _BOOLEANS:
                    self._value(header & 15, (*path, field))
        else:
            self._bytes(_BYTES_OF_OTHERS[kind])

    def _bytes(self, count: int) -> bytes:
        self._copy += (data := self._source.read(count))
        return data

    def _varint(self, shift: int = 0, from_zero: bool = False) -> int:
        """Signed ones are stored doubled. An offset of 0 means that there is none."""
        value = bits = 0
        while True:
            byte = self._source.read(1)[0]
            value, bits = value | (byte & 127) << bits, bits + 7
            if byte < 128:
                break
        rest = value + shift if value or from_zero else 0
        while rest >= 128:
            self._copy.append(rest & 127 | 128)
            rest >>= 7
        self._copy.append(rest)
        return value
