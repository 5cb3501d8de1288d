name: review
version: 1.0.0
description: A read-only reviewer for CI. No home or CLI layer can widen what it may do.
bundles:
  - base
  - headless
policy:
  allow: {plugins: ["base/*", "headless/*"]}
  require: [approval, permissions, sandbox]
  seal: [permissions, approval, sandbox, tool-write, tool-edit]
  equals: {permissions.config.preset: read-only, sandbox.config.network: false}
