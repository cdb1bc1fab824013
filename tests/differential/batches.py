"""Record batches: building them, sound or not, and reading them back."""

import ctypes
import gzip
import struct
import time
from functools import reduce

from tests.differential.wire import Reader, Struct, varint

GZIP, SNAPPY, LZ4, ZSTD = 1, 2, 3, 4
LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 8, 16, 32

DAY_MS = 86_400_000
# Recent enough for retention to spare it, and never mistaken for a broker's clock.
YESTERDAY = (int(time.time() * 1000) // DAY_MS - 1) * DAY_MS

FRAMING = struct.Struct(">qiibI")
HEADER = struct.Struct(">hiqqqhii")
HEADER_FIELDS = "Attributes LastOffsetDelta BaseTimestamp MaxTimestamp ProducerId ProducerEpoch BaseSequence Count"
PLAIN_BYTES_MAX = 1 << 20
CRC_TABLE = [reduce(lambda crc, _: crc >> 1 ^ (0x82F63B78 if crc & 1 else 0), range(8), byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def zigzag(number):
    return varint(number << 1 ^ number >> 63)


def sized(data):
    return zigzag(-1) if data is None else zigzag(len(data)) + data


def record(value=b"value", key=b"key", headers=(), time_delta=0, offset_delta=None):
    """A function from the record's place in its batch to its bytes."""
    content = sized(key) + sized(value) + zigzag(len(headers)) + b"".join(sized(k) + sized(v) for k, v in headers)
    return lambda place: sized(
        b"\0" + zigzag(time_delta) + zigzag(place if offset_delta is None else offset_delta) + content
    )


def compress(codec, data):
    """Python has only gzip, so the other formats get one block of literal bytes."""
    if codec == GZIP:
        return gzip.compress(data, mtime=0)
    if codec == SNAPPY:
        return varint(len(data)) + b"\xf4" + struct.pack("<H", len(data) - 1) + data
    if codec == LZ4:
        return b"\x04\x22\x4d\x18\x60\x40\x82" + struct.pack("<I", len(data) | 1 << 31) + data + bytes(4)
    if codec == ZSTD:
        return b"\x28\xb5\x2f\xfd\x00\x50" + (len(data) << 3 | 1).to_bytes(3, "little") + data
    return data


def decompress(codec, data):
    if codec == 0:
        return data
    if codec == GZIP:
        return gzip.decompress(data)
    if codec == SNAPPY and data.startswith(b"\x82SNAPPY"):
        reader, plain = Reader(data[16:]), b""
        while reader.left:
            plain += decompress(SNAPPY, reader.take(reader.number(">i")))
        return plain
    plain = ctypes.create_string_buffer(PLAIN_BYTES_MAX)
    size, given = ctypes.c_size_t(PLAIN_BYTES_MAX), ctypes.c_size_t(len(data))
    if codec == SNAPPY:
        ctypes.CDLL("libsnappy.so.1").snappy_uncompress(data, given, plain, ctypes.byref(size))
    elif codec == ZSTD:
        size.value = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(plain, size, data, given)
    else:
        lz4, context = ctypes.CDLL("liblz4.so.1"), ctypes.c_void_p()
        lz4.LZ4F_createDecompressionContext(ctypes.byref(context), 100)
        lz4.LZ4F_decompress(context, plain, ctypes.byref(size), data, ctypes.byref(given), None)
        lz4.LZ4F_freeDecompressionContext(context)
    return plain.raw[: size.value]


def batch(*records, payload=None, offset=0, leader_epoch=-1, magic=2, crc=None, **header):
    """One record unless others are given. `header` overrides any of HEADER_FIELDS."""
    records = records or [record()]
    base_time = header.get("BaseTimestamp", YESTERDAY)
    usual = (0, len(records) - 1, base_time, base_time, -1, -1, -1, len(records))
    fields = dict(zip(HEADER_FIELDS.split(), usual, strict=True)) | header
    if payload is None:
        payload = compress(fields["Attributes"] & 7, b"".join(each(place) for place, each in enumerate(records)))
    body = HEADER.pack(*fields.values()) + payload
    return FRAMING.pack(offset, len(body) + 9, leader_epoch, magic, crc32c(body) if crc is None else crc) + body


def read_record(reader):
    def number():
        encoded = reader.varint()
        return encoded >> 1 ^ -(encoded & 1)

    def data():
        return None if (length := number()) < 0 else reader.take(length)

    fields = Struct(Size=number(), Attributes=reader.number(">b"), TimeDelta=number(), OffsetDelta=number())
    fields.update(Key=data(), Value=data(), Headers=[(data(), data()) for _ in range(number())])
    return fields


def read_batches(data):
    """Gives the whole batches, and whether part of another follows them."""
    reader, batches = Reader(data), []
    while reader.left >= FRAMING.size:
        offset, length, leader_epoch, magic, crc = FRAMING.unpack_from(data, reader.position)
        if reader.left < length + 12:
            break
        body = reader.take(length + 12)[FRAMING.size :]
        fields = Struct(zip(HEADER_FIELDS.split(), HEADER.unpack_from(body), strict=True))
        plain = Reader(decompress(fields.Attributes & 7, body[HEADER.size :]))
        fields.update(BaseOffset=offset, LeaderEpoch=leader_epoch, Magic=magic, ChecksumHolds=crc == crc32c(body))
        batches.append(Struct(fields, Entries=[read_record(plain) for _ in range(fields.Count)]))
    return Struct(Batches=batches, EndsInPartOfBatch=reader.left > 0)
