version: v2
modules:
  - path: .
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # The services are `Router`, `Registry` and `Worker`: names that people type.
    - SERVICE_SUFFIX
breaking:
  use:
    - FILE
