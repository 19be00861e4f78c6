"""What a server tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.pending = Gauge("afteraction_pending_uploads", "Uploads that await their answer.", registry=registry)
        self.batch_size = Histogram(
            "afteraction_batch_uploads", "Uploads in each batch.", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )
        self.results = Counter(
            "afteraction_results", "Uploads by their verdict's status.", ["status"], registry=registry
        )
        self.requests = Counter("afteraction_requests", "Requests.", ["route", "code"], registry=registry)
        self.latency = Histogram(
            "afteraction_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )
