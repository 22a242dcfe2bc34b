"""Long tool results are most of a lived-in database. They are compressed into `events.packed`, beside an empty body."""

from typing import Any

import apsw

LEAST_CHARS = 2000
BODY = "coalesce(unpack(packed), body)"
"""SQL for an event's JSON, on a connection that `add_functions` was given."""


def pack(text: str) -> bytes:
    from hestia.lib.zstd import zstd

    return zstd.compress(text.encode(), options={zstd.CompressionParameter.checksum_flag: 1})


def unpack(packed: bytes | None) -> str | None:
    if packed is None:
        return None
    from hestia.lib.zstd import zstd

    try:
        return zstd.decompress(packed).decode()
    except zstd.ZstdError as error:
        raise apsw.CorruptError(f"a tool's result cannot be unpacked: {error}") from error


def add_functions(connection: apsw.Connection) -> None:
    functions: list[Any] = [pack, unpack]
    for one in functions:
        connection.create_scalar_function(one.__name__, one, 1, deterministic=True)
