import apsw
import psycopg

REFUSED = (apsw.Error, psycopg.Error)


def names(api, **query):
    return [trigger["name"] for trigger in api.get("/v1/triggers", **query)["items"]]


def damaged_at(api, path, **query):
    answer = api.request("GET", path, **query)
    assert (answer.status, answer.json["code"]) == (409, "HISTORY_DAMAGED")
    assert f"revision {answer.json['revision']}" in answer.json["detail"]
    return answer.json["revision"]
