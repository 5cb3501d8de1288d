name: org
version: 1.0.0
abstract: true
lock_home: false
bundles:
  - base
  - path: ../bundles/house
policy:
  include: [../policy/org.yml]
accept:
  - {code: BUNDLE_EDITS_ROW, layer: "bundle:house", reason: It points every agent at our gateway.}
