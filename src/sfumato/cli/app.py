"""The `sfumato` program: finds the commands and turns bad input into exit status 2."""

import pkgutil
import sys
from importlib import import_module

import typer

from sfumato.cli import commands

app = typer.Typer(
    help="Fuzzy clustering and fuzzy pattern recognition.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _group() -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(import_module(f"{commands.__name__}.{_module.name}").command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="sfumato")
    except (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
