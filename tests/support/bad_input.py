"""Broken messages, each with the reason that it must get."""

import json

WEB = [("source", b"web"), ("subject", b"alice")]


def value(text="Tea is a leaf", **fields):
    return json.dumps({"text": text, **fields}, separators=(",", ":"), ensure_ascii=False).encode()


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


def origins(count):
    return [{"source": "user", "source_id": str(number)} for number in range(count)]


BAD_HEADERS = [
    ("missing_source", []),
    ("missing_source", [("source", b""), ("subject", b"alice")]),
    ("missing_source", [("source", None), ("subject", b"alice")]),
    ("missing_subject", [("source", b"web")]),
    ("undeclared_source", [("source", b"Web"), ("subject", b"alice")]),
    ("malformed_header", [*WEB, ("source", b"user")]),
    ("malformed_header", [*WEB, ("source", b"web")]),
    ("malformed_header", [*WEB, ("source_id", b"a\nb")]),
    ("malformed_header", [*WEB, ("source_id", "a\u0085b".encode())]),
    ("malformed_header", [*WEB, ("agent_id", b"\xff")]),
    ("malformed_header", [*WEB, ("tenant", b"\xed\xa0\x80")]),
    ("header_too_large", [*WEB, ("source_id", b"x" + "é".encode() * 1024)]),
    ("malformed_time", [*WEB, ("time", b"yesterday")]),
    ("malformed_time", [*WEB, ("time", b"2030-01-01T00:00:00")]),
    ("malformed_time", [*WEB, ("time", b"0001-01-01T00:00:00+14:00")]),
]

BAD_VALUES = [
    ("malformed_value", None),
    ("malformed_value", b""),
    ("malformed_value", b"null"),
    ("malformed_value", b"I love tea"),
    ("malformed_value", b'{"text": "\xff"}'),
    ("malformed_value", b'{"text": "\\ud800"}'),
    ("malformed_value", b'{"text": 5}'),
    ("malformed_value", b'{"text": "a", "metadata": {"x": NaN}}'),
    ("malformed_value", b'{"text": "a", "metadata": {"x": 1e999}}'),
    ("malformed_value", b'{"text": "a", "metadata": {"x": "\\udc00"}}'),
    ("malformed_value", b'{"text": "a", "metadata": {"x": ' + b"9" * 9000 + b"}}"),
    ("malformed_value", value(metadata=[1])),
    ("malformed_value", value(priority=101)),
    ("malformed_value", value(observed_at="2030-01-01T00:00:00")),
    ("empty_text", value(" \n")),
    ("malformed_origin", value(derived_from=[{"source": "web", "source_id": "a\x1fb"}])),
    ("text_too_large", value("é" * 32_768 + "x")),
    ("metadata_too_large", value(metadata={"a": "x" * (16_384 - 7)})),
    ("metadata_too_deep", value(metadata=nested(17))),
    ("metadata_too_deep", b'{"text": "a", "metadata": ' + b"[" * 200_000 + b"]" * 200_000 + b"}"),
    ("too_many_origins", value(derived_from=origins(1025))),
    ("too_many_pattern_refs", value(pattern_refs=["a"] * 65)),
    ("value_too_large", value(ignored="x" * 512 * 1024)),
]

VALUES_AT_THE_LIMIT = [
    value("é" * 32_768),
    value("\x01" * 65_536),
    value(metadata={"a": "x" * (16_384 - 8)}),
    value(metadata=nested(16)),
    value(derived_from=origins(1024)),
    value(pattern_refs=["a"] * 64),
    value(derived_from=None, metadata=None, priority=None, pattern_refs=None),
]
