dbos = jaeger = None
