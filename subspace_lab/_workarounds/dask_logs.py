"""Removes this process's tasks from Dask's message logs.

For debugging, Dask retains each connection's last thousand messages, and with them the rows in our tasks.
A log's length is fixed when its connection opens, so no configuration of ours affects a running cluster.

Private API: `BatchedSend.recent_message_log`, `Client.scheduler_comm` and `Scheduler.stream_comms`.
Upstream: https://github.com/dask/distributed/pull/1630 discusses the memory that the log retains.
Remove when the log is empty by default, or holds no task payloads.
"""

import uuid
from typing import Any

TASK_NAME_SUFFIX = uuid.uuid4().hex  # identifies the tasks that this process submits


async def purge_message_logs(client: Any) -> None:
    """Remove our messages on the client and the scheduler. Connections are shared, so other messages are retained."""
    name_suffix = TASK_NAME_SUFFIX

    # Local functions are pickled by value, so the scheduler does not need this package.
    def is_own_message(message: dict) -> bool:
        keys = message.get("keys") or [message.get("key")]
        return all(isinstance(key, tuple) and str(key[0]).endswith(name_suffix) for key in keys)

    def purge_stream(stream: Any) -> None:
        logged_batches = list(stream.recent_message_log)
        stream.recent_message_log.clear()
        for batch in logged_batches:
            if isinstance(batch, list):  # a large batch is logged as a placeholder string
                batch = [message for message in batch if not is_own_message(message)]
            if batch:
                stream.recent_message_log.append(batch)

    def purge_worker_streams(dask_scheduler: Any) -> None:
        for stream in dask_scheduler.stream_comms.values():
            purge_stream(stream)

    purge_stream(client.scheduler_comm)
    await client.run_on_scheduler(purge_worker_streams)
