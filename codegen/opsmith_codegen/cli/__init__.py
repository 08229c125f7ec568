"""The `codegen` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

from .bench import bench
from .build import build
from .devices import devices
from .export import export
from .group import Commands
from .new import new
from .run import run
from .schema import schema
from .show import show
from .tune import tune
from .verify import verify
from .warm import warm

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"opsmith {version('opsmith')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn YAML operator specs into OpenCL kernels, NumPy references and verification suites.

    \b
    Examples:
      codegen new my_op
      codegen build specs/ --verify
      codegen run my_op x=float16[8,64] --out result.npz

    Exit status: 0 success, 1 a check failed, 2 bad input.
    """


app.command()(new)
app.command()(build)
app.command()(verify)
app.command()(show)
app.command(context_settings={"ignore_unknown_options": True})(run)
app.command()(bench)
app.command()(tune)
app.command()(warm)
app.command()(export)
app.command()(schema)
app.command()(devices)
