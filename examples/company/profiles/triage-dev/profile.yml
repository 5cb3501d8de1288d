name: triage-dev
version: 1.0.0
extends: [../../agents/triage, ../../env/dev]
