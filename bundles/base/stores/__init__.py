"""Session stores on the local disk."""
