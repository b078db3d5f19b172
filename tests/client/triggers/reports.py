def report_of(api, cache):
    return next((r for r in api.get("/v1/runtimes")["items"] if r["name"] == cache.name), {})
