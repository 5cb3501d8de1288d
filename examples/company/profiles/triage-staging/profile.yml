name: triage-staging
version: 1.0.0
extends: [../../agents/triage, ../../env/staging]
