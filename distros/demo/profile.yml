name: demo
version: 1.0.0
description: A first run that needs no key, because its model is scripted.
bundles:
  - base
  - headless
