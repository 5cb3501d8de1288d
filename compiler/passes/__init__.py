"""Pure functions from layers to rows, bindings and diagnostics. They touch no file."""
