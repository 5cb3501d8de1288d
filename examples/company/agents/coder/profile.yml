name: coder
abstract: true
extends: [../../org]
bundles: [headless]
