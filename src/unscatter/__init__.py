"""Turn irregular samples into a sharp image at any resolution."""

import importlib
from types import ModuleType

from unscatter import metrics
from unscatter.api.cross_validation import Check, check
from unscatter.api.faces import upscale_face
from unscatter.api.field import Field
from unscatter.api.frames import fuse
from unscatter.api.gridded import fill, fill_error, upscale
from unscatter.api.scattered import fit, reconstruct
from unscatter.api.scipy_interface import griddata
from unscatter.methods import Best

__all__ = [
    "Best",
    "Check",
    "Field",
    "check",
    "fill",
    "fill_error",
    "fit",
    "fuse",
    "griddata",
    "metrics",
    "reconstruct",
    "upscale",
    "upscale_face",
]


def __getattr__(name: str) -> ModuleType:
    if name == "losses":  # imported on first use, since it needs torch
        return importlib.import_module("unscatter.losses")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
