"""Kafka's wire format, driven by the message schemas in Kafka's own client jar, so it shares no mistake with ours."""

import json
import re
import struct
import uuid
import zipfile
from functools import cache
from pathlib import Path

NUMBERS = {"int8": ">b", "int16": ">h", "uint16": ">H", "int32": ">i", "int64": ">q", "float64": ">d", "bool": ">?"}
NO_ID = uuid.UUID(int=0)

# Only the spelling of the names is ours. Both systems' numbers go through this table.
ERROR_NAMES = {
    int(number): name.upper()
    for name, number in re.findall(
        r"CODE\((\w+), (-?\d+),", (Path(__file__).parents[2] / "protocol/error_code.hpp").read_text()
    )
}


class Struct(dict):
    """A decoded structure, whose fields can be read as attributes."""

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(f"no {name} in {self}")
        return self[name]


@cache
def version_range(text):
    if text == "none":
        return range(0)
    first, _, last = text.rstrip("+").partition("-")
    return range(int(first), 1 << 15 if text.endswith("+") else int(last or first) + 1)


def varint(number):
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


class Reader:
    def __init__(self, data):
        self.data, self.position = data, 0

    @property
    def left(self):
        return len(self.data) - self.position

    def take(self, count):
        if not 0 <= count <= self.left:
            raise ValueError(f"{count} bytes are wanted and {self.left} are left")
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self, layout):
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def varint(self):
        number = shift = 0
        while True:
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return number


class Layout:
    """One version of a request or a response."""

    def __init__(self, schema, version):
        self.schema, self.version = schema, version
        self.flexible = version in version_range(schema["flexibleVersions"])
        self.common = {each["name"]: each["fields"] for each in schema.get("commonStructs", [])}

    def members(self, field):
        return field.get("fields") or self.common.get(field["type"].removeprefix("[]"), [])

    def present(self, fields):
        return [field for field in fields if self.version in version_range(field["versions"])]

    def nullable(self, field):
        return self.version in version_range(field.get("nullableVersions", "none"))

    def default(self, field):
        kind, text = field["type"], str(field.get("default", ""))
        if text == "null":
            return None
        if kind == "bool":
            return text.lower() == "true"
        if kind in NUMBERS:
            return int(text or "0", 0)
        if kind.startswith("[]"):
            return []
        if members := self.members(field):
            return Struct({member["name"]: self.default(member) for member in self.present(members)})
        return {"string": text, "uuid": NO_ID}.get(kind, b"")

    def field_paths(self, values=None, fields=None):
        """Names every field of this version or, given `values`, those that they set to other than the default."""
        for field in self.present(self.schema["fields"] if fields is None else fields):
            name = field["name"]
            if values is not None and values.get(name, self.default(field)) == self.default(field):
                continue
            yield name
            if members := self.members(field):
                inner = [None] if values is None else values[name] or []
                for each in inner if isinstance(inner, list) else [inner]:
                    yield from (f"{name}.{path}" for path in self.field_paths(each, members))

    def encode(self, values, fields=None):
        """Leaves out what this version lacks, so that one set of values serves every version."""
        fields = self.schema["fields"] if fields is None else fields
        if unknown := values.keys() - {field["name"] for field in fields}:
            raise KeyError(f"{self.schema['name']} has no {unknown}")
        plain, tagged = [], {}
        for field in self.present(fields):
            value = values.get(field["name"], self.default(field))
            if "tag" not in field:
                plain.append(self.encode_value(field, field["type"], value))
            elif value != self.default(field):
                tagged[int(field["tag"])] = self.encode_value(field, field["type"], value)
        if self.flexible:
            plain.append(varint(len(tagged)))
            plain += [varint(tag) + varint(len(data)) + data for tag, data in sorted(tagged.items())]
        return b"".join(plain)

    def encode_value(self, field, kind, value):
        if kind in NUMBERS:
            return struct.pack(NUMBERS[kind], value)
        if kind == "uuid":
            return value.bytes
        if kind.startswith("[]"):
            items = b"".join(self.encode_value(field, kind[2:], item) for item in value or [])
            return self.encode_length(kind, value) + items
        if kind in {"string", "bytes", "records"}:
            data = value.encode() if isinstance(value, str) else value
            return self.encode_length(kind, data) + (data or b"")
        if value is None:
            return b"\xff"
        marker = b"\x01" if kind == field["type"] and self.nullable(field) else b""
        return marker + self.encode(value, self.members(field))

    def encode_length(self, kind, value):
        length = -1 if value is None else len(value)
        return varint(length + 1) if self.flexible else struct.pack(">h" if kind == "string" else ">i", length)

    def decode(self, reader, fields=None):
        values, tagged = Struct(), {}
        for field in self.present(self.schema["fields"] if fields is None else fields):
            if "tag" in field:
                tagged[int(field["tag"])] = field
                values[field["name"]] = self.default(field)
            else:
                values[field["name"]] = self.decode_value(reader, field, field["type"])
        for _ in range(reader.varint() if self.flexible else 0):
            field = tagged[reader.varint()]
            values[field["name"]] = self.decode_value(Reader(reader.take(reader.varint())), field, field["type"])
        for name, value in values.items():
            if name.endswith("ErrorCode"):
                values[name] = ERROR_NAMES.get(value, value)
        return values

    def decode_value(self, reader, field, kind):
        if kind in NUMBERS:
            return reader.number(NUMBERS[kind])
        if kind == "uuid":
            return uuid.UUID(bytes=reader.take(16))
        if not kind.startswith("[]") and kind not in {"string", "bytes", "records"}:
            absent = kind == field["type"] and self.nullable(field) and reader.number(">b") < 0
            return None if absent else self.decode(reader, self.members(field))
        length = reader.varint() - 1 if self.flexible else reader.number(">h" if kind == "string" else ">i")
        if length < 0:
            if not self.nullable(field):
                raise ValueError(f"{field['name']} is null, which {self.schema['name']} v{self.version} forbids")
            return None
        if kind.startswith("[]"):
            return [self.decode_value(reader, field, kind[2:]) for _ in range(length)]
        return reader.take(length).decode() if kind == "string" else reader.take(length)


class Protocol:
    def __init__(self, jar):
        with zipfile.ZipFile(jar) as archive:
            names = [name for name in archive.namelist() if re.fullmatch(r"common/message/\w+\.json", name)]
            texts = [re.sub(r"(?m)^\s*//.*$", "", archive.read(name).decode()) for name in names]
        self.schemas = {schema["name"]: schema for schema in map(json.loads, texts)}
        requests = (schema for schema in self.schemas.values() if schema["type"] == "request")
        self.names = {schema["apiKey"]: schema["name"].removesuffix("Request") for schema in requests}

    def request(self, api, version):
        return Layout(self.schemas[f"{api}Request"], version)

    def encode_request(self, api, version, correlation_id, client_id, values):
        layout = self.request(api, version)
        header = struct.pack(">hhih", layout.schema["apiKey"], version, correlation_id, len(client_id))
        return header + client_id.encode() + (b"\0" if layout.flexible else b"") + layout.encode(values)

    def decode_response(self, api, version, correlation_id, frame):
        reader = Reader(frame)
        if reader.number(">i") != correlation_id:
            raise ValueError(f"the reply to {api} has another request's correlation id")
        # ApiVersions must be readable by a client that knows nothing yet.
        if api == "ApiVersions" and ERROR_NAMES[Reader(frame[4:]).number(">h")] == "UNSUPPORTED_VERSION":
            version = 0
        layout = Layout(self.schemas[f"{api}Response"], version)
        if layout.flexible and api != "ApiVersions":
            layout.decode(reader, [])
        reply = layout.decode(reader)
        if reader.left:
            raise ValueError(f"{reader.left} bytes follow the reply to {api} v{version}")
        return reply
