name: support-prod
version: 1.0.0
extends: [../../agents/support, ../../env/prod]
