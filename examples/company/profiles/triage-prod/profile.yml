name: triage-prod
version: 1.0.0
extends: [../../agents/triage, ../../env/prod]
