"""The registry of methods: what each supports, and how to load it on first use."""

import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from unscatter.backends import create_torch_backend, select_backend
from unscatter.core.arrays import Array, Shape
from unscatter.core.surface import Reconstructor
from unscatter.core.validation import check_count
from unscatter.models.backend import Backend
from unscatter.models.model_file import WEIGHTS_DIRECTORY, read_header
from unscatter.models.torch_extra import import_torch_module


@dataclass(frozen=True)
class Best:
    """The "best" method with an explicit budget, for the `method` parameter.

    Parameters
    ----------
    steps : int, optional
        Number of adaptation steps, which take most of the time. The default is 280 for each
        megapixel, and at least 30. With 0, only the average over flips remains.
    seed : int
        Seed of the adaptation's random choices.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((12, 12))
    >>> unscatter.upscale(image, 2, method=unscatter.Best(steps=0)).shape
    (24, 24)
    """

    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_count(self.seed, "seed")
        check_count(self.steps or 0, "steps")

    def __str__(self) -> str:
        return "best" if self == Best() else f"best (steps {self.steps}, seed {self.seed})"


Method = str | os.PathLike[str] | Best
Upscaler = Callable[[Array, Shape], Array]


@dataclass(frozen=True)
class MethodSpec:
    """A method's capabilities, and the "module:name" of its implementation.

    A method with a `model_path` takes that model's backend as its first argument.
    """

    implementation: str
    model_path: Path | None = None
    needs_whole_image: bool = False  # it upscales, and cannot use scattered samples
    supports_noise: bool = False
    supports_footprint: bool = False
    predicts_error: bool = False
    supports_dask: bool = False


def _describe_model(kind: str, path: Path) -> MethodSpec:
    if kind == "default":
        implementation = "reconstruction.learned:LearnedSurface"
        return MethodSpec(
            implementation,
            path,
            supports_noise=True,
            supports_footprint=True,
            predicts_error=True,
            supports_dask=True,
        )
    if kind == "isp2hrnet":
        return MethodSpec("reconstruction.isp2hrnet:fit_isp2hrnet", path)
    return MethodSpec("upscalers.learned:upscale_with_network", path, needs_whole_image=True)


def _describe_shipped_model(kind: str, name: str) -> MethodSpec:
    return _describe_model(kind, WEIGHTS_DIRECTORY / f"{name}.safetensors")


BASELINES = {
    "nearest": "reconstruction.baselines:fit_nearest",
    "linear": "reconstruction.baselines:fit_linear",
    "cubic": "reconstruction.baselines:fit_cubic",
    "thin-plate": "reconstruction.baselines:fit_thin_plate",
}
INTERPOLATORS = {
    "nearest": "upscalers.interpolation:resize_nearest",
    "bilinear": "upscalers.interpolation:resize_bilinear",
    "bicubic": "upscalers.interpolation:resize_bicubic",
    "lanczos": "upscalers.interpolation:resize_lanczos",
}
# Each of these upscales one plane with values from 0 to 1.
CLASSICAL_UPSCALERS = {
    "back-projection": "upscalers.back_projection:upscale_back_projection",
    "edge-statistics": "upscalers.gradient_priors:upscale_edge_statistics",
    "gradient-profile": "upscalers.gradient_priors:upscale_gradient_profile",
    "statistical": "upscalers.gradient_priors:upscale_heavy_tailed",
    "patch": "upscalers.self_similarity:upscale_self_similarity",
    "sparse-coding": "upscalers.sparse_coding:upscale_sparse_coding",
}
UPSCALERS = INTERPOLATORS | CLASSICAL_UPSCALERS

# "nearest" is both a baseline and an interpolator; `load_upscaler` returns the latter.
METHODS = {
    "default": _describe_shipped_model("default", "default"),
    "best": replace(_describe_shipped_model("default", "default"), supports_dask=False),
    "isp2hrnet": _describe_shipped_model("isp2hrnet", "isp2hrnet"),
    **{name: MethodSpec(path, needs_whole_image=True) for name, path in UPSCALERS.items()},
    **{name: MethodSpec(path) for name, path in BASELINES.items()},
    "kriging": MethodSpec(
        "reconstruction.kriging.surface:fit_kriging", supports_noise=True, predicts_error=True
    ),
    "srresnet": _describe_shipped_model("srresnet", "srresnet"),
    "srgan": _describe_shipped_model("srresnet", "srgan"),
}
SHIPPED_UPSCALERS = "srresnet", "srgan"


def get_method_spec(method: Method) -> MethodSpec:
    """Describe `method` without loading it; of a model file, only the header is read."""
    if isinstance(method, Best):
        return METHODS["best"]
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]
    if isinstance(method, str | os.PathLike) and os.path.isfile(method):  # noqa: PTH113
        return _describe_model(read_header(Path(method)).kind, Path(method))
    general = [name for name, spec in METHODS.items() if not spec.needs_whole_image]
    upscalers = [name for name in METHODS if name not in general]
    raise ValueError(
        f"unknown method {method!r}; use {', '.join(general)} or the path of a trained model "
        f"(to upscale, also {', '.join(upscalers)})"
    )


def load_reconstructor(method: Method) -> Reconstructor:
    spec = get_method_spec(method)
    if spec.needs_whole_image:
        raise ValueError(f"method {str(method)!r} needs a whole image; use it to upscale")
    if not is_best(method):
        return _load_implementation(spec)
    budget = method if isinstance(method, Best) else Best()
    adaptation = import_torch_module("unscatter.torch_backend.adaptation", "method 'best'")
    adapt = partial(adaptation.adapt_network, steps=budget.steps, seed=budget.seed)
    return partial(_load_implementation(spec), adapt=adapt)


def load_upscaler(method: Method, channels: str = "auto") -> Upscaler | None:
    """Return `method` if it needs a whole image. Otherwise return None: it is a reconstructor."""
    spec = get_method_spec(method)
    if method in tuple(INTERPOLATORS):
        return _import_name(INTERPOLATORS[str(method)])
    if not spec.needs_whole_image:
        return None
    upscaler = _load_implementation(spec)
    if spec.model_path is None:
        upscaler = partial(_import_name("upscalers.adapters:upscale_luminance"), upscaler)
    return partial(_import_name("upscalers.adapters:upscale_channel_groups"), upscaler, channels)


def load_backend(method: Method) -> Backend:
    return select_backend(find_model_path(method))


def load_network(method: Method) -> Any:
    """Return the torch network of `method`, which callers share and must not modify."""
    backend: Any = create_torch_backend(find_model_path(method), f"method {str(method)!r}")
    return backend.load_network()


def find_model_path(method: Method) -> Path:
    if (path := get_method_spec(method).model_path) is None:
        raise ValueError(f"method {str(method)!r} is not a trained model")
    return path


def is_best(method: Method) -> bool:
    return isinstance(method, Best) or method == "best"


def _load_implementation(spec: MethodSpec) -> Any:
    function = _import_name(spec.implementation)
    return partial(function, select_backend(spec.model_path)) if spec.model_path else function


def _import_name(name: str) -> Any:
    return pkgutil.resolve_name(f"unscatter.{name}")
