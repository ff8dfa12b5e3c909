"""The child process of LocalPhoenix: the real server, without gRPC, ending with its parent."""

import os
import signal
import sys
import threading
from importlib import import_module


def _end_with_parent() -> None:
    # The parent holds the other end of standard input, which closes however the parent dies.
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


async def _listen_nowhere(_server: object) -> None:
    """Phoenix's gRPC listener binds every interface, and no setting turns it off or moves it."""


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import_module("phoenix.server.grpc_server").GrpcServer.__aenter__ = _listen_nowhere
    import_module("phoenix.server.main").main()


if __name__ == "__main__":
    main()
