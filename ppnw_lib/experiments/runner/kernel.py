"""How the runner starts and stops the notebooks' kernels."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from subprocess import Popen
from typing import Any

from jupyter_client.manager import AsyncKernelManager
from traitlets.config import Config

#: What ``Kernels.options`` returns.
Kernel = AbstractContextManager[dict[str, Any]]


class _Manager(AsyncKernelManager):
    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        """Skip the usual interrupt, which a kernel that is finishing its last reply reports as an error."""
        await self.request_shutdown(restart=restart)
        await self.finish_shutdown(restart=restart)
        await self.cleanup_resources(restart=restart)


class Kernels:
    """The kernels of one run, which any thread may start."""

    def __init__(self) -> None:
        self.are_killed = False
        self._processes: list[Popen[bytes]] = []

    @contextmanager
    def options(self, working_folder: Path, environment: Mapping[str, str]) -> Iterator[dict[str, Any]]:
        """papermill's options for a kernel that listens in a private folder, and on no network port."""
        # papermill's own `cwd` would change the folder of this whole process.
        place, started = {"cwd": str(working_folder), "env": {**os.environ, **environment}}, self._started

        class Manager(_Manager):
            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                await super().start_kernel(**options | place)
                started(self.provisioner.process)  # type: ignore[union-attr]

        with tempfile.TemporaryDirectory() as folder:
            config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
            # On a busy machine a cell's output can come long after its reply.
            yield {"kernel_name": "python3", "kernel_manager_class": Manager, "config": config, "iopub_timeout": 120}

    def kill(self) -> None:
        """Kill those that are running, and any that is just starting."""
        self.are_killed = True
        for process in self._processes:
            process.kill()

    def _started(self, process: Popen[bytes]) -> None:
        self._processes.append(process)
        if self.are_killed:
            process.kill()
