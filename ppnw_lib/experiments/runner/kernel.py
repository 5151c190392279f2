"""How the runner starts and stops a notebook's kernel."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import Popen
from typing import Any

from jupyter_client.manager import AsyncKernelManager
from traitlets.config import Config


class _Manager(AsyncKernelManager):
    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        """Skip the usual interrupt, which a kernel that is finishing its last reply reports as an error."""
        await self.request_shutdown(restart=restart)
        await self.finish_shutdown(restart=restart)
        await self.cleanup_resources(restart=restart)


@contextmanager
def kernel_options() -> Iterator[dict[str, Any]]:
    """papermill's options for a kernel that listens in a private folder, and on no network port."""
    with tempfile.TemporaryDirectory() as folder, _killed_by_ctrl_c() as processes:

        class Manager(_Manager):
            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                await super().start_kernel(**options)
                processes.append(self.provisioner.process)  # type: ignore[union-attr]

        config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
        yield {"kernel_name": "python3", "kernel_manager_class": Manager, "config": config}


@contextmanager
def _killed_by_ctrl_c() -> Iterator[list[Popen[bytes]]]:
    """Ctrl-C kills the processes put in this list, and raises ``KeyboardInterrupt`` only once the block has ended.

    Raised inside nbclient's event loop, it would leave the cell running and print pages of traceback.
    """
    processes: list[Popen[bytes]] = []
    interrupted = False

    def kill(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        if not processes:
            raise KeyboardInterrupt
        for process in processes:
            process.kill()

    before = signal.signal(signal.SIGINT, kill)
    try:
        yield processes
    finally:
        signal.signal(signal.SIGINT, before)
        if interrupted:
            raise KeyboardInterrupt
