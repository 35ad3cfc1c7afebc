"""Stand-ins for what can go wrong between a client and the real server."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc


@contextmanager
def relay(upstream, meddle):
    """Forward each call, then answer with `meddle(rpc, request, reply, context)`. All are bytes."""

    class Forward(grpc.GenericRpcHandler):
        def service(self, details):
            def call(request, context):
                try:
                    reply = channel.unary_unary(details.method)(request, timeout=30)
                except grpc.RpcError as error:
                    context.set_trailing_metadata(error.trailing_metadata())
                    context.set_code(error.code())
                    reply = b""
                return meddle(details.method.rpartition("/")[2], request, reply, context)

            return grpc.unary_unary_rpc_method_handler(call)

    with grpc.insecure_channel(upstream) as channel, ThreadPoolExecutor(4) as pool:
        server = grpc.server(pool, [Forward()])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


@contextmanager
def dead_address():
    """A port that is ours and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
