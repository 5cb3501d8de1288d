"""The contracts between plugins, one module for each seam. Providers live in bundles."""
