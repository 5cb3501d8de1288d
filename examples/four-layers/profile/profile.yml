name: four-layers
version: 1.0.0
bundles:
  - base
  - headless
  - path: ./bundles/acme
