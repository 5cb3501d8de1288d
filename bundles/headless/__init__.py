"""The one-shot front end."""
