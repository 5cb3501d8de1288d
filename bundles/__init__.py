"""The shipped bundles. Boot loads each by its path and digest, not through this package."""
