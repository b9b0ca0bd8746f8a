"""Runs a Ray cluster of two nodes on loopback, prints its address, and ends when standard input closes."""

import os
import sys

from harness.collect.cluster import without_api_server

FULL_PRIORITY = {"RAY_worker_niceness": "0"}  # by default, Ray's workers starve while other tests keep the cores busy
LOOPBACK = FULL_PRIORITY | {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "0123456789abcdef" * 4,
    "RAY_enable_worker_prestart": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}

if __name__ == "__main__":
    os.environ |= LOOPBACK
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 2, "num_gpus": 2, "object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1"}
    with without_api_server():
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False, "no_monitor": True})
    cluster.add_node(**node)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
