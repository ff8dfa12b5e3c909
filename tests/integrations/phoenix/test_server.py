import socket
import subprocess
import sys
from importlib.metadata import PackageNotFoundError

import psutil
import pytest

from shadowscore.integrations.phoenix import server
from shadowscore.integrations.phoenix.server import LocalPhoenix
from shadowscore.scorer.errors import InputError, ServiceError
from tests.servers import wait_until


def test_it_listens_on_one_loopback_port_and_nothing_else(phoenix_server):
    if phoenix_server.process is None:
        pytest.skip("this server was not started by the tests")
    connections = psutil.Process(phoenix_server.process.pid).net_connections("inet")
    listening = [tuple(one.laddr) for one in connections if one.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", phoenix_server.port)]


def test_a_death_is_reported_and_it_can_start_again(tmp_path):
    phoenix = LocalPhoenix(tmp_path, low_priority=True)
    phoenix.start()
    assert not phoenix.ready()
    assert psutil.Process(phoenix.process.pid).nice() >= 15
    phoenix.process.kill()
    phoenix.process.communicate()
    with pytest.raises(ServiceError, match=r"phoenix\.log"):
        phoenix.ready()
    phoenix.start()
    process = phoenix.process
    assert process.poll() is None
    phoenix.stop()
    assert process.poll() is not None


def test_it_ends_when_its_parent_is_killed(tmp_path):
    script = (
        f"import os, sys; from {server.__name__} import LocalPhoenix;"
        "phoenix = LocalPhoenix(sys.argv[1]); phoenix.start();"
        "print(phoenix.process.pid, flush=True); os.kill(os.getpid(), 9)"
    )
    pid = int(subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True).stdout)

    def ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(ended, what="the orphan to end")


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(InputError, match=f"port {port}"):
            LocalPhoenix(tmp_path, port).start()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(server, "distribution", absent)
    with pytest.raises(InputError, match="`phoenix` extra"):
        LocalPhoenix(tmp_path).start()
