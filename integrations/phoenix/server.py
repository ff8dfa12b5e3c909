"""A real Phoenix server on this machine, for the demo and the tests."""

import os
import socket
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import httpx

from shadowscore.scorer.errors import InputError, ServiceError

_HOST = "127.0.0.1"
_OFFLINE = {
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
}
_SHUTDOWN_S = 10
_LOW_PRIORITY = 15


class LocalPhoenix:
    """Listens on loopback only. Its database and its log are in `folder`, and outlive a restart."""

    def __init__(
        self, folder: Path, port: int | None = None, *, low_priority: bool = False
    ) -> None:
        self.folder = Path(folder).resolve()
        self.port = port or _free_port()
        self.url = f"http://{_HOST}:{self.port}"
        self.log = self.folder / "phoenix.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._low_priority = low_priority

    def start(self) -> None:
        """Returns at once. The server needs some tens of seconds before it is `ready`."""
        if self.process is not None and self.process.poll() is None:
            return
        _require_server_package()
        self._require_free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.server_main", "serve"],
                cwd=self.folder,
                env=self._environment(),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        if self._low_priority and sys.platform != "win32":
            now = os.getpriority(os.PRIO_PROCESS, self.process.pid)
            os.setpriority(os.PRIO_PROCESS, self.process.pid, max(now, _LOW_PRIORITY))

    def ready(self) -> bool:
        """Whether it answers. Raises ServiceError once it has died, so that waiting ends."""
        if self.process is None:
            return False
        if (code := self.process.poll()) is not None:
            raise ServiceError(
                f"The local Phoenix ended with code {code}. The cause is in {self.log}.",
                transient=False,
            )
        try:
            # Plain HTTP: without `verify=False` each probe would load the certificate bundle.
            answer = httpx.get(f"{self.url}/healthz", timeout=1, trust_env=False, verify=False)
        except httpx.TransportError:
            return False
        return answer.is_success

    def stop(self) -> None:
        if (process := self.process) is None:
            return
        process.terminate()
        try:
            process.communicate(timeout=_SHUTDOWN_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        self.process = None

    def _environment(self) -> dict[str, str]:
        # The user's own Phoenix settings could name a production database or a public address.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PHOENIX_", "OTEL_"))
        }
        place = {
            "PHOENIX_HOST": _HOST,
            "PHOENIX_PORT": str(self.port),
            "PHOENIX_WORKING_DIR": str(self.folder),
        }
        return inherited | _OFFLINE | place

    def _require_free_port(self) -> None:
        # Otherwise another program's answer on that port would pass for readiness.
        try:
            socket.create_server((_HOST, self.port)).close()
        except OSError as error:
            raise InputError(
                f"Phoenix cannot listen on port {self.port} ({error.strerror}). "
                "Stop the program that uses it, or choose another port."
            ) from None


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _require_server_package() -> None:
    # The client package also provides `phoenix`, so the module's presence proves nothing.
    try:
        distribution("arize-phoenix")
    except PackageNotFoundError:
        raise InputError(
            "The Phoenix server is not installed. Install shadowscore with its `phoenix` extra: "
            "pip install '.[phoenix]' in the checkout."
        ) from None
