"""The config of the telemetry row, and the shape of what it sends."""

from typing import Any

import attrs

Record = dict[str, Any]


@attrs.frozen(kw_only=True)
class Config:
    endpoint: str
    headers: dict[str, str]
    resource: dict[str, str]
    batch_ms: int
    max_queue_bytes: int
    shutdown_seconds: float
