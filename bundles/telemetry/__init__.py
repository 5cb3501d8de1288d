"""Session events as OpenTelemetry logs."""
