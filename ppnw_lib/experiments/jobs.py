"""What the jobs of notebooks 09 and 10 build on, until they are plain functions."""

from ppnw_lib.experiments.datasets import load
from ppnw_lib.settings import Settings

dataset = load


class Job(Settings):
    dataset: str
