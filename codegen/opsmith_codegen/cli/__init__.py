"""The `codegen` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import typer

from .bench import bench
from .build import build
from .devices import devices
from .export import export
from .new import new
from .run import run
from .schema import schema
from .show import show
from .tune import tune
from .verify import verify

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def main() -> None:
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
app.command()(export)
app.command()(schema)
app.command()(devices)
