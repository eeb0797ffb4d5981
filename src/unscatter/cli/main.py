"""The `unscatter` command."""

import gc
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType
from typing import NoReturn

import typer

from unscatter.cli.commands.benchmark import benchmark
from unscatter.cli.commands.check import check
from unscatter.cli.commands.compare import compare
from unscatter.cli.commands.demo import demo
from unscatter.cli.commands.fill import fill
from unscatter.cli.commands.reconstruct import expand_values_option, reconstruct
from unscatter.cli.commands.sample import sample
from unscatter.cli.commands.train import train
from unscatter.cli.commands.upscale import upscale
from unscatter.core.progress import ignore_progress, use_progress_display

_GC_THRESHOLD = 100_000  # allocations

app = typer.Typer(
    help="Turn irregular samples into a sharp image at any resolution.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, reconstruct, fill, upscale, sample, check, compare, benchmark, train):
    app.command()(command)


def run_process() -> NoReturn:
    """Run the command of `sys.argv`, and exit."""
    # Imports create many objects and little garbage, and the collector would scan them repeatedly.
    gc.set_threshold(_GC_THRESHOLD)
    exit_status = main()
    gc.freeze()  # nor does the exiting interpreter need to scan them
    sys.exit(exit_status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Any failure is one line, with no traceback."""
    arguments = expand_values_option(sys.argv[1:] if arguments is None else arguments)
    logging.getLogger("tifffile").disabled = True  # it logs the errors that it then raises
    try:
        with _exit_on_termination(), show_progress_bars():
            return app(arguments or ["--help"], prog_name="unscatter", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _report_failure(error.format_message(), error.exit_code)
    except (ValueError, OSError) as error:
        return _report_failure(str(error), 1)
    except MemoryError:
        return _report_failure("out of memory; use fewer pixels, or --scheduler local", 1)


def show_progress_bars() -> AbstractContextManager[None]:
    return use_progress_display(_show_bar) if sys.stderr.isatty() else nullcontext()


@contextmanager
def _show_bar(label: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    progress = Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )
    with progress, use_progress_display(ignore_progress):  # only the outermost task has a bar
        task = progress.add_task(escape(label), total=1)
        yield lambda fraction: progress.update(task, completed=fraction)


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, so that `finally` blocks remove temporary files."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    signals = [
        each
        for each in signal.Signals
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL
    ] * is_main_thread
    for each in signals:
        signal.signal(each, _raise_system_exit)
    try:
        yield
    finally:
        for each in signals:
            signal.signal(each, signal.SIG_DFL)


def _raise_system_exit(signal_number: int, frame: FrameType | None) -> None:
    raise SystemExit(128 + signal_number)


def _report_failure(message: str, exit_status: int) -> int:
    print("unscatter:", " ".join(message.split()), file=sys.stderr)
    return exit_status
