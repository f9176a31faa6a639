version: v2
modules:
  - path: .
    excludes:
      - bin
      - dist
breaking:
  use:
    - FILE
