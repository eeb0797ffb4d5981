"""The command as a process: imports, resource limits, failed writes and signals."""

import pkgutil
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import tifffile

from unscatter.io.georeference import Georeference
from unscatter.io.images import write_image
from unscatter.io.raster import Raster

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux resource limits")


def run_script(source, working_directory):
    source = "import sys\nfrom unscatter.cli.main import main\n" + textwrap.dedent(source)
    return subprocess.run(
        [sys.executable, "-c", source], cwd=working_directory, capture_output=True, text=True
    )


def list_names(directory):
    return {path.name for path in directory.iterdir()}


def test_unknown_command_prints_one_line(run_failing_cli):
    assert "No such command" in run_failing_cli("polish")


def test_commands_import_only_the_libraries_that_they_need(tmp_path):
    (tmp_path / "input.csv").write_text("x,y,grey\n0,0,1\n1,0,2\n0,1,3\n1,1,5\n")
    source = """
        unneeded = {"torch", "matplotlib", "rasterio", "xarray", "astropy", "dask"}
        main(["--help"])
        assert not {*unneeded, "scipy", "pandas"} & set(sys.modules)
        assert main("reconstruct input.csv -o a.npy --size 8x8".split()) == 0
        assert main("reconstruct input.csv -o a.png --size 8x8".split()) == 0
        assert main("upscale a.png -o a.tif --scale 2".split()) == 0
        sys.exit(", ".join(unneeded & set(sys.modules)) or 0)
    """
    process = run_script(source, tmp_path)
    assert process.returncode == 0, process.stderr


@requires_linux
def test_oversized_inputs_are_rejected_before_allocation(tmp_path):
    tifffile.imwrite(tmp_path / "huge.tif", shape=(20000, 20000), dtype="u1")
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", "u1", (300_000_000, 3))
    source = """
        import resource
        import numpy, unscatter.cli.images, unscatter.cli.tables
        resource.setrlimit(resource.RLIMIT_DATA, (350 << 20,) * 2)
        main("upscale huge.tif -o out.tif --scale 2".split())
        main("reconstruct huge.npy -o out.tif".split())
        make_zeros = lambda *shape: numpy.broadcast_to(numpy.uint8(0), shape)
        for function, *arguments in (
            (unscatter.fit, make_zeros(10**9, 2), make_zeros(10**9)),
            (unscatter.fit, make_zeros(10, 2), make_zeros(10, 10**8)),
            (unscatter.fill, make_zeros(10**5, 10**5)),
            (unscatter.upscale, make_zeros(9, 9), 10**4),
        ):
            try:
                function(*arguments)
            except ValueError as error:
                print(error)
    """
    process = run_script(source, tmp_path)
    pixel_error, sample_error = process.stderr.splitlines()
    assert [",000,000" in line for line in process.stdout.splitlines()] == [True] * 4
    assert "400,000,000 pixels" in pixel_error
    assert "300,000,000 samples" in sample_error


@pytest.fixture
def geotiff_directory(tmp_path, rng):
    pixels = rng.integers(0, 256, (200, 200, 3), np.uint8)
    write_image(tmp_path / "input.tif", Raster(pixels, georeference=Georeference(np.eye(2, 3) * 2)))
    return tmp_path


@requires_linux
def test_failed_write_prints_one_line_and_keeps_previous_output(geotiff_directory):
    """RLIMIT_FSIZE makes the write fail, as a full disk does."""
    names = [f"output.{suffix}" for suffix in ("nc", "tif", "png", "npy", "fits")]
    for name in names:
        (geotiff_directory / name).write_bytes(b"previous contents")
    source = f"""
        import resource
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        for name in {names}:
            assert main(f"upscale input.tif -o {{name}} --scale 2 --method nearest".split()) == 1
    """
    process = run_script(source, geotiff_directory)
    assert process.returncode == 0, process.stderr
    causes = [line.split(": ")[1] for line in process.stderr.splitlines()]
    assert causes == [f"cannot write {name}" for name in names]
    assert {(geotiff_directory / name).read_bytes() for name in names} == {b"previous contents"}
    assert list_names(geotiff_directory) == {"input.tif", *names}


@pytest.mark.parametrize(
    ("target", "suffix"),
    [("pathlib.Path.write_bytes", "png"), ("unscatter.io.gdal_output._RecordingFile.write", "tif")],
    ids=["python", "gdal_callback"],
)
def test_sigterm_during_write_leaves_no_file(
    geotiff_directory, run_cli, monkeypatch, target, suffix
):
    write = pkgutil.resolve_name(target)

    def write_and_terminate(file, data):
        byte_count = write(file, data)
        signal.raise_signal(signal.SIGTERM)
        return byte_count

    monkeypatch.setattr(target, write_and_terminate)
    with pytest.raises(SystemExit, match=str(128 + signal.SIGTERM)):
        run_cli(f"upscale input.tif -o output.{suffix} --scale 2 --method nearest")
    assert list_names(geotiff_directory) == {"input.tif"}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
