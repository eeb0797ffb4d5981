"""Importing the modules that need the optional torch dependency."""

import importlib
from types import ModuleType


class MissingTorchError(ImportError, ValueError):
    """A feature needs torch, which is not installed. Commands print it like any `ValueError`."""


def import_torch_module(name: str, purpose: str) -> ModuleType:
    """Import the module `name`; `purpose` names the feature in the error if torch is missing."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("torch", "huggingface_hub"):
            raise
        raise MissingTorchError(
            f"{purpose} needs the torch extra: run pip install '.[torch]' in unscatter's directory"
        ) from None
