repo:
  namespace: mpyprof
  api: v2.0
