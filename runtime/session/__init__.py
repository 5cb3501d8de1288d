"""The session log: its events, its invariants and its one projection."""

from .events import Event, Header, new_header
from .log import SESSION_EVENT, SESSION_FLUSH, Session
from .messages import (
    Block,
    Failure,
    Message,
    TextBlock,
    ToolCallBlock,
    ToolResultBlock,
    Usage,
    text_of,
    user_message,
)
from .projection import Request, RequestConfig, ToolSchema
from .repair import awaited_approval, close_calls, close_turn

__all__ = [
    "SESSION_EVENT",
    "SESSION_FLUSH",
    "Block",
    "Event",
    "Failure",
    "Header",
    "Message",
    "Request",
    "RequestConfig",
    "Session",
    "TextBlock",
    "ToolCallBlock",
    "ToolResultBlock",
    "ToolSchema",
    "Usage",
    "awaited_approval",
    "close_calls",
    "close_turn",
    "new_header",
    "text_of",
    "user_message",
]
