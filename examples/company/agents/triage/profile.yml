name: triage
abstract: true
extends: [../../org]
bundles: [headless]
