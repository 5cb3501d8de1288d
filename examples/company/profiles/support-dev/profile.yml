name: support-dev
version: 1.0.0
extends: [../../agents/support, ../../env/dev]
