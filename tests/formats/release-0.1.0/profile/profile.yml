# yaml-language-server: $schema=.tackroom/profile.schema.json
name: "acme-agent"
version: 0.1.0
lock_home: false  # Your home's patch applies to your runs, but stays out of the lock.
bundles:
  - base
  - headless
  - path: ./bundles/acme
policy:
  require: [permissions]
  seal: [permissions.config.preset]
