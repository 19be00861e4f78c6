"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

imports = typer.Typer(help="Turn another benchmark's results into bundles.", no_args_is_help=True)

Results = Annotated[Path, typer.Argument(help="The benchmark's results folder.")]
Out = Annotated[Path, typer.Option(help="The folder to write the bundles into.")]
Agent = Annotated[str | None, typer.Option(help="The agent's name. Default: what the results say, or their folder's.")]
