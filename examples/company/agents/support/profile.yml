name: support
abstract: true
extends: [../../org]
bundles: [chat, skills]
