"""Table output and command-line selection for the benchmark scripts."""

import sys

from unscatter.evaluation.benchmark import stream_markdown_table


def print_table(headers, rows):
    """Print (name, values) rows as a Markdown table, each as soon as it is computed."""
    cells = ([name, *map(format_value, values)] for name, values in rows)
    for line in stream_markdown_table(headers, cells):
        print(line, flush=True)


def format_value(value):
    if isinstance(value, str):
        return value
    return f"{value:.2f}" if value > 1 else f"{value:.3g}"


def select_parts(functions, first_argument=1):
    """Return the functions named in `sys.argv[first_argument:]`, or all if it is empty."""
    names = sys.argv[first_argument:]
    return [function for function in functions if not names or function.__name__ in names]
