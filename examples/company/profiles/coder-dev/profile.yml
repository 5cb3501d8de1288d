name: coder-dev
version: 1.0.0
extends: [../../agents/coder, ../../env/dev]
