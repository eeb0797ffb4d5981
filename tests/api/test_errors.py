"""Invalid arguments to the Python calls, for in-memory and Dask input."""

import dask.array as da
import numpy as np
import pytest

import unscatter

XY, VALUES, IMAGE = np.eye(3, 2), np.arange(3), np.eye(4)


@pytest.fixture(params=["numpy", "dask"])
def convert(request):
    return np.asarray if request.param == "numpy" else lambda data: da.asarray(np.asarray(data))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"xy": [], "values": []}, "no samples"),
        ({"values": [1, 2]}, r"3 positions but values of shape \(2,\)"),
        ({"xy": XY.T}, r"must be \(N, 2\)"),
        ({"xy": XY * np.nan}, "is finite; at least one must be"),
        ({"values": VALUES * np.nan}, "every value is missing"),
        ({"values": VALUES * 1j}, "values has dtype complex128, but must hold real numbers"),
        ({"values": list("abc")}, "real numbers"),
        ({"values": XY, "channel_axis": 7}, "channel_axis is 7"),
        ({"shape": (0, 4)}, "integers above 0"),
        ({"shape": (2.5, 4)}, "integers above 0"),
        ({"shape": (10**6, 10**6)}, "past the limit"),
        ({"shape": (10**400, 1)}, "past the limit"),
        ({"shape": None, "spacing": 1e-300}, "past the limit"),
        ({"shape": None, "spacing": -1}, "above 0"),
        ({"spacing": 1}, "only one"),
        ({"extent": (0, 0, 0, 1)}, "enclose an area"),
        ({"extent": (0, 1, 1, 0), "y_axis": "up"}, "swap"),
        ({"aspect": "round"}, "geographic, pixels"),
        ({"aspect": 1e9}, r"aspect makes a pixel 1e\+09 times"),
        ({"aspect": 1e-320}, "aspect makes a pixel"),
        ({"xy": XY + 500, "aspect": "geographic"}, "no latitude"),
        ({"channels": "rgb"}, "auto, colour, separate"),
        ({"noise": -1}, "noise is -1"),
        ({"limits": (2, 1)}, r"limits is \(2, 1\)"),
        ({"region": "enclosed"}, "one of hull$"),
        ({"region": "hull", "dtype": int}, "no NaN"),
        ({"dtype": "text"}, "dtype"),
        ({"method": "magic"}, "unknown method 'magic'; use default"),
    ],
)
def test_reconstruct_rejects_invalid_argument(convert, arguments, message):
    options = {"xy": XY, "values": VALUES, "shape": (4, 4)} | arguments
    xy, values = convert(options.pop("xy")), convert(options.pop("values"))
    with pytest.raises(ValueError, match=message):
        unscatter.reconstruct(xy, values, **options)


@pytest.mark.parametrize(
    "option",
    [
        "shape",
        "spacing",
        "extent",
        "y_axis",
        "aspect",
        "footprint",
        "max_distance",
        "limits",
        "channels",
        "channel_axis",
    ],
)
def test_array_passed_as_scalar_option_is_truncated_in_message(convert, option):
    with pytest.raises(ValueError, match=rf"^{option} is array.{{,200}}$"):
        unscatter.reconstruct(
            convert(XY),
            convert(VALUES),
            **{"shape": None if option == "spacing" else (4, 4), option: np.ones(500)},
        )


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 2], r"shape \(2,\)"), ([1, -1, 3], "min=-1.0, max=3.0"), ([1, np.inf, 1], "max=inf")],
)
def test_invalid_weights_are_rejected(weights, message):
    with pytest.raises(ValueError, match=message):
        unscatter.fit(XY, VALUES, weights=weights)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"missing": np.eye(3)}, r"shape \(3, 3\), but the image has \(4, 4\)"),
        ({"missing": IMAGE, "known": IMAGE}, "only one"),
        ({"missing": IMAGE * np.arange(4)}, "threshold"),
        ({"known": IMAGE * 0}, "every pixel is missing"),
        ({"image": np.arange(4)}, r"must be \(H, W\)"),
        ({"image": IMAGE * 1j}, "real numbers"),
        ({"image": np.ones((2, 3, 4)), "channel_axis": 3}, "channel_axis is 3"),
        ({"nodata": "none"}, "nodata is 'none'"),
        ({"scale": 0}, "above 0"),
        ({"scale": 1e9}, "past the limit"),
        ({"categorical": True, "limits": (0, 1)}, "cannot use limits"),
        ({"method": "magic"}, "unknown method"),
    ],
)
def test_fill_rejects_invalid_argument(convert, arguments, message):
    options = {"image": IMAGE} | arguments
    with pytest.raises(ValueError, match=message):
        np.asarray(unscatter.fill(convert(options.pop("image")), **options))


@pytest.mark.parametrize("options", [{"max_distance": 3}, {"region": "hull"}, {"weights": VALUES}])
def test_dask_reconstruct_names_unsupported_option(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} cannot be used"):
        unscatter.reconstruct(da.asarray(XY), da.asarray(VALUES), (4, 4), **options)


def test_dask_reconstruct_requires_shape_or_spacing():
    with pytest.raises(ValueError, match="size or spacing"):
        unscatter.reconstruct(da.asarray(XY), da.asarray(VALUES))


@pytest.mark.parametrize(
    "options",
    [
        {"bad_pixels": [[0, 0]]},
        {"wrap": True},
        {"alpha": True},
        {"categorical": True},
        {"scale": 0.5},
    ],
)
def test_dask_fill_names_unsupported_option(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} .*cannot be used"):
        unscatter.fill(da.asarray(IMAGE), **options)


def test_unavailable_device_is_named(monkeypatch):
    monkeypatch.setenv("UNSCATTER_DEVICE", "abacus")
    with pytest.raises(ValueError, match="abacus"):
        unscatter.upscale(IMAGE, 2)
