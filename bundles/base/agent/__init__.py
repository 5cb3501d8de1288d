"""The loop, and the services that it stands on."""
