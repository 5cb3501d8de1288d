"""Typed values that every floor of the compiler shares. Nothing here touches a file."""
