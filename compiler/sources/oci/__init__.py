"""OCI registries: references, credentials, the client, and what tackroom keeps there."""
