"""What `init` and `bundle` write, and the schema that editors complete patches from."""
