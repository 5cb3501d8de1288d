"""tackroom's own profiles: `profile.yml`, `patch.yml`, and bundles of Python plugins."""
