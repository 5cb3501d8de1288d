name: coder-prod
version: 1.0.0
extends: [../../agents/coder, ../../env/prod]
