"""Prevents one broken TLS connection from closing others in this process. Importing the module applies the patch.

A broken connection leaves its error in OpenSSL's per-thread queue, and Python reports it again on the next reads
of any connection. Dask then drops healthy workers, or the client.

Patch: `ssl.SSLSocket.read`, `send` and `do_handshake`, only if a probe reproduces the bug or cannot run.
Upstream: https://github.com/python/cpython/issues/148594
Remove when `has_stale_error_bug` returns False on every supported Python.
"""

import signal
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps

_HANDSHAKE_ROUND_COUNT = 3  # a TLS 1.2 handshake takes two round trips


def has_stale_error_bug() -> bool:
    """Break one in-process TLS connection and read from another. Returns True also if the probe cannot run."""
    if not hasattr(signal, "SIGPIPE") or signal.getsignal(signal.SIGPIPE) != signal.SIG_IGN:
        return True  # Windows has no port-free socket pair; elsewhere, the write below would end the process
    try:
        with _open_tls_pair() as (broken_socket, closed_peer), _open_tls_pair() as (healthy_socket, _):
            closed_peer.close()
            with suppress(OSError):
                broken_socket.send(b"x")
            healthy_socket.recv(1)
    except ssl.SSLWantReadError:  # correct: there is no data yet
        return False
    except OSError, ValueError:
        return True
    finally:
        _clear_error_queue()
    return True


@contextmanager
def _open_tls_pair() -> Iterator[tuple[ssl.SSLSocket, ssl.SSLSocket]]:
    """Connect two non-blocking sockets with an anonymous cipher, which needs no certificate."""
    server_context, client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context in (server_context, client_context):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("AECDH:@SECLEVEL=0")
    raw_server, raw_client = socket.socketpair()
    with (
        server_context.wrap_socket(raw_server, server_side=True, do_handshake_on_connect=False) as server_socket,
        client_context.wrap_socket(raw_client, do_handshake_on_connect=False) as client_socket,
    ):
        server_socket.setblocking(False)
        client_socket.setblocking(False)
        for tls_socket in (client_socket, server_socket) * _HANDSHAKE_ROUND_COUNT:
            with suppress(ssl.SSLWantReadError):
                tls_socket.do_handshake()
        if client_socket.version() is None:
            raise ConnectionError("The probe's TLS handshake did not complete.")
        yield server_socket, client_socket


def _clear_error_queue() -> None:
    """Python has no function for this, but clears the queue when it rejects a cipher."""
    with suppress(ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")


def _clear_queue_on_error[**P, T](operation: Callable[P, T]) -> Callable[P, T]:
    @wraps(operation)
    def call_operation(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return operation(*arguments, **keywords)
        except ssl.SSLError:
            raise  # Python has cleared the queue
        except OSError:
            _clear_error_queue()
            raise

    return call_operation


if has_stale_error_bug():
    for _method_name in ("read", "send", "do_handshake"):
        setattr(ssl.SSLSocket, _method_name, _clear_queue_on_error(getattr(ssl.SSLSocket, _method_name)))
