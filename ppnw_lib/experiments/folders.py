"""Where a study reads and writes. The runner redirects notebooks through environment variables."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folders:
    #: The checkout.
    root: Path
    #: Ignored by git. Holds one folder for each notebook.
    output: Path
    #: Ignored by git. The resume cache.
    cache: Path
    #: True under the runner, which never reads the committed records.
    regenerating: bool
    #: True under ``--recheck``, which reads them after all, to compare them with a retrained sample.
    rechecking: bool = False

    @classmethod
    def find(cls) -> "Folders":
        """The folders of the checkout that holds the working folder, or else this package."""
        places = [Path.cwd(), *Path.cwd().parents, Path(__file__).resolve().parents[2]]
        root = next(
            (place for place in places if (place / "notebooks").is_dir() and (place / "run_all.sh").exists()),
            Path.cwd(),
        )
        output, cache = os.environ.get("PPNW_OUTPUT"), os.environ.get("PPNW_CACHE")
        return cls(
            root,
            Path(output or root / "output/interactive"),
            Path(cache or root / "output/cache"),
            bool(output),
            bool(os.environ.get("PPNW_RECHECK")),
        )

    def environment(self) -> dict[str, str]:
        """What makes ``find`` return these folders in another process."""
        recheck = "1" if self.rechecking else ""
        return {"PPNW_OUTPUT": str(self.output), "PPNW_CACHE": str(self.cache), "PPNW_RECHECK": recheck}

    @property
    def notebooks(self) -> Path:
        return self.root / "notebooks"

    @property
    def results(self) -> Path:
        return self.root / "data" / "results"

    @property
    def figures(self) -> Path:
        return self.root / "figures"

    @property
    def rechecked(self) -> Path:
        """What the notebooks of this recheck have retrained so far."""
        return self.output / "rechecked.txt"
