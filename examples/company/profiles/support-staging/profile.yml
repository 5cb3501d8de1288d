name: support-staging
version: 1.0.0
extends: [../../agents/support, ../../env/staging]
