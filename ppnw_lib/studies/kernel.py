"""How the runner starts and stops a notebook's kernel."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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
    with tempfile.TemporaryDirectory() as folder:
        config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
        yield {"kernel_name": "python3", "kernel_manager_class": _Manager, "config": config}
