"""One Typer signature per command; each imports its handler lazily."""
