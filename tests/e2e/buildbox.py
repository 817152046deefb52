"""A real Remote Execution API server on loopback, whose workers see this machine's tools."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from consumer import user_environment


def _tool_folders():
    """Bazel sends nvcc with each action in the offline profile, but never g++ or Python."""
    folders = {"/bin", "/etc", "/lib", "/lib64", "/usr", sys.base_prefix}
    folders |= {os.environ.get("CUDA_PATH", "/usr")}
    return sorted(each for each in folders if Path(each).exists() and not each.startswith("/usr/"))


class BuildBox:
    def __init__(self, folder, shared):
        """The workers also see the folder `shared`."""
        self._folder = folder
        self._mounts = [*_tool_folders(), shared]
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self._port = unused.getsockname()[1]
        self.address = f"grpc://127.0.0.1:{self._port}"
        self._process = None

    def start(self):
        casd = Path(os.environ["KERNELGEN_TEST_BUILDBOX"].split()[0]).absolute()
        self._process = subprocess.Popen(
            [
                casd,
                f"--bind=127.0.0.1:{self._port}",
                f"--buildbox-run={casd.with_name('buildbox-run')}",
                "--jobs=2",
                *(f"--runner-arg=--bind-mount={each}:{each}" for each in self._mounts),
                self._folder,
            ],
            # Without FUSE, which leaves mounts behind when the server is killed.
            env=user_environment() | {"BUILDBOX_STAGER": "copy-or-link"},
            start_new_session=True,
        )
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self._port)) == 0:
                    return
            assert self._process.poll() is None, "buildbox-casd has stopped"
            time.sleep(0.1)
        raise TimeoutError("buildbox-casd does not listen")

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
