"""`python -m unscatter`, which is also how `torchrun` starts the command."""

from unscatter.cli.main import run_process

run_process()
