"""What the compiler hands to the runtime: the manifest, its references and bundle content."""
