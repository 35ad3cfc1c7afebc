"""Whether gRPC can serve with a certificate. Its TLS library takes fewer kinds than Python's."""

import json
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

_PATIENCE_SECONDS = 30
_REFUSED = 3  # Not 1, with which Python exits after any failure.


def succeeds(chain: bytes, key: bytes, authority: bytes) -> bool:
    """Try a handshake in a new process, since a renewal is noticed while gRPC holds its threads."""
    files = json.dumps([each.hex() for each in (chain, key, authority)]).encode()
    try:
        status = subprocess.run(
            [sys.executable, "-P", __file__],
            input=files,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        ).returncode
    except subprocess.TimeoutExpired:
        raise ChildProcessError("a trial handshake timed out") from None
    except OSError as error:
        raise ChildProcessError(f"a trial handshake cannot be run: {error.strerror}") from None
    if status not in (0, _REFUSED):
        raise ChildProcessError(f"a trial handshake ended with status {status}")
    return status == 0


def _try(chain: bytes, key: bytes, authority: bytes) -> bool:
    server = grpc.server(ThreadPoolExecutor(1))
    credentials = grpc.ssl_server_credentials([(key, chain)], authority or None)
    try:
        port = server.add_secure_port("127.0.0.1:0", credentials)
    except RuntimeError:
        return False
    server.start()
    # Whom to trust is each client's own affair.
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.check_hostname, client.verify_mode = False, ssl.CERT_NONE
    client.set_alpn_protocols(["h2"])
    with socket.create_connection(("127.0.0.1", port)) as plain:
        try:
            client.wrap_socket(plain).close()
        except OSError:
            return False
        finally:
            server.stop(None)
    return True


if __name__ == "__main__":
    sys.exit(0 if _try(*map(bytes.fromhex, json.load(sys.stdin))) else _REFUSED)
