"""A running service's metrics, by name and label values."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families


def metrics(api):
    text = urllib3.request("GET", f"{api.url}/metrics", headers={"Connection": "close"}).data
    return {
        (sample.name, *(sample.labels[name] for name in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(text.decode())
        for sample in family.samples
    }
