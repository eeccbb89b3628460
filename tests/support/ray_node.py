"""One node of a Ray cluster, on loopback, until its standard input closes: `ray_node.py FOLDER CPUS GPUS [HEAD]`.

`ray start` would also start Ray's API server, which asks the clouds' metadata addresses where it is, even with
the dashboard and usage statistics off. A cluster works without it.
"""

import os
import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams


class QuietNode(Node):
    def start_api_server(self, **_):
        pass

    def start_log_monitor(self):
        pass


def main(folder, cpus, gpus, head=None):
    parameters = RayParams(
        gcs_address=head,
        node_ip_address="127.0.0.1",
        num_cpus=int(cpus),
        num_gpus=int(gpus),
        resources={"TPU": 0},  # or a machine that has one asks the cloud about it
        object_store_memory=200 * 2**20,
        temp_dir=folder,
        include_dashboard=False,
        no_monitor=True,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
    )
    node = QuietNode(parameters, head=head is None, shutdown_at_exit=False, spawn_reaper=False)
    for ending in (signal.SIGINT, signal.SIGTERM):  # an interrupted test run must still leave nothing behind
        signal.signal(ending, lambda *_: None)
    print("ready", node.gcs_address, node.node_id, flush=True)
    sys.stdin.read()
    node.kill_all_processes(check_alive=False, allow_graceful=False)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
