"""Records in OTLP's protobuf messages."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, SeverityNumber

# Parsers refuse a whole request whose messages nest 100 deep, and a level of JSON takes three.
MAX_DEPTH = 24


def log_record(record: Mapping[str, Any]) -> LogRecord:
    nanoseconds = record["time"] * 1_000_000
    encoded = LogRecord(
        time_unix_nano=nanoseconds,
        observed_time_unix_nano=nanoseconds,
        event_name=record["type"],
        severity_text=record["severity"],
        severity_number=SeverityNumber.Value(f"SEVERITY_NUMBER_{record['severity']}"),
        attributes=_pairs(record["attributes"]),
    )
    _fill(encoded.body, record["body"], MAX_DEPTH)
    return encoded


def request(resource: Mapping[str, str], records: Iterable[LogRecord]) -> bytes:
    message = ExportLogsServiceRequest()
    logs = message.resource_logs.add()
    logs.resource.attributes.extend(_pairs(resource))
    scoped = logs.scope_logs.add()
    scoped.scope.name = "tackroom"
    scoped.log_records.extend(records)
    data: bytes = message.SerializeToString()
    return data


def _pairs(values: Mapping[str, Any]) -> list[KeyValue]:
    pairs = [KeyValue(key=key) for key in values]
    for pair in pairs:
        _fill(pair.value, values[pair.key], MAX_DEPTH)
    return pairs


def _fill(target: AnyValue, value: Any, depth: int) -> None:
    """What OTLP has no room for goes as JSON text."""
    match value:
        case None:
            target.SetInParent()
        case str():
            target.string_value = value
        case bool():
            target.bool_value = value
        case int() if -(2**63) <= value < 2**63:
            target.int_value = value
        case float():
            target.double_value = value
        case list() if depth:
            target.array_value.SetInParent()
            for item in value:
                _fill(target.array_value.values.add(), item, depth - 1)
        case dict() if depth:
            target.kvlist_value.SetInParent()
            for key, item in value.items():
                _fill(target.kvlist_value.values.add(key=key).value, item, depth - 1)
        case _:
            target.string_value = json.dumps(value)
