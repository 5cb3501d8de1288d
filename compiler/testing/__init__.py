"""What tests of plugins and profiles are built from."""
