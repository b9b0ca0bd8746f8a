"""Runs a Ray cluster of two nodes on loopback, prints its address, and ends when standard input closes.

Each line of input is a number of GPUs that another job is to hold from then on. It is answered once that job does.
"""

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
    import ray
    from ray.cluster_utils import Cluster
    from ray.util import placement_group, remove_placement_group

    node = {"num_cpus": 2, "num_gpus": 2, "object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1"}
    with without_api_server():
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False, "no_monitor": True})
    cluster.add_node(**node)
    print(cluster.address, flush=True)
    held = []
    for line in sys.stdin:
        ray.init(cluster.address, ignore_reinit_error=True, logging_level="ERROR", log_to_driver=False)
        while held:
            remove_placement_group(held.pop())
        while len(held) * node["num_gpus"] < int(line):
            held.append(placement_group([{"GPU": node["num_gpus"]}]))
            assert held[-1].wait(60)
        print(line, end="", flush=True)
    ray.shutdown()
    cluster.shutdown()
