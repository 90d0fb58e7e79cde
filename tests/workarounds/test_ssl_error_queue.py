"""One TLS connection's error must not be reported on another."""

import runpy
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from distributed.security import Security

from subspace_lab._workarounds import ssl_error_queue


@contextmanager
def open_tls_pair(tls_keys):
    """Yield the scheduler's non-blocking socket, and the worker's."""
    scheduler_end, worker_end = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        worker_handshake = pool.submit(tls_keys.get_connection_args("worker")["ssl_context"].wrap_socket, worker_end)
        server_context = tls_keys.get_listen_args("scheduler")["ssl_context"]
        with (
            server_context.wrap_socket(scheduler_end, server_side=True) as scheduler_socket,
            worker_handshake.result() as worker_socket,
        ):
            scheduler_socket.setblocking(False)
            yield scheduler_socket, worker_socket


@pytest.mark.parametrize(("operation", "argument"), [("send", b"task"), ("recv", 1)])
def test_ssl_socket_error_does_not_affect_other_connections(operation, argument):
    tls_keys = Security.temporary()
    with (
        open_tls_pair(tls_keys) as (broken_socket, closed_peer),
        open_tls_pair(tls_keys) as (healthy_socket, healthy_peer),
    ):
        broken_socket.send(b"!")
        closed_peer.recv(1)  # with no unread data, closing sends no reset, so a read attempts a reply
        closed_peer.close()
        with pytest.raises(OSError):
            getattr(broken_socket, operation)(argument)
        with pytest.raises(ssl.SSLWantReadError):  # nothing to read yet, as opposed to a broken connection
            healthy_socket.recv(1)
        healthy_peer.send(b"result")
        assert healthy_socket.recv(6) == b"result"


def test_ssl_patch_is_skipped_if_probe_finds_no_bug():
    """This process behaves like a fixed Python, whether or not it needed the patch."""
    initial_read = ssl.SSLSocket.read
    assert not ssl_error_queue.has_stale_error_bug()
    runpy.run_path(ssl_error_queue.__file__)
    assert ssl.SSLSocket.read is initial_read


def test_ssl_patch_is_applied_if_probe_cannot_run():
    script = (
        "import runpy, signal, ssl, sys; signal.signal(signal.SIGPIPE, signal.SIG_DFL); read = ssl.SSLSocket.read; "
        "runpy.run_path(sys.argv[1]); print(ssl.SSLSocket.read is read)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, ssl_error_queue.__file__]).strip() == b"False"
