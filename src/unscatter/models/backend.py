"""The interface between NumPy code and the engine that runs a network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from unscatter.core.arrays import Array
from unscatter.models.model_file import ModelHeader, read_header


@dataclass(frozen=True)
class Backend(ABC):
    """Runs the network in the model file at `path`. It is picklable, and loads on first use."""

    path: Path

    @cached_property
    def header(self) -> ModelHeader:
        return read_header(self.path)

    @abstractmethod
    def run(self, function_name: str, *inputs: Array) -> Array:
        """Call one of the torch network's methods that map tensors to a tensor."""
