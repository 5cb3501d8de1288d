name: coder-staging
version: 1.0.0
extends: [../../agents/coder, ../../env/staging]
