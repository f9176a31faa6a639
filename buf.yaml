version: v2
modules:
  - path: .
    excludes:
      - bin
      - dist
      - server/internal/ui/node_modules
breaking:
  use:
    - FILE
