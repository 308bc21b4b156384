"""The command line: flags to a verb, and its result to standard output."""

import sys
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from pigou.errors import InputError

VERBS = ("design", "estimate", "bound", "diagnose", "learn", "apply", "optimize", "example")

app = App(
    name="pigou",
    help="From a randomised experiment to a policy, with guarantees.",
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_none",
)


for place, verb in enumerate(VERBS):
    app.command(getattr(import_module(f"pigou.cli.{verb}"), verb), sort_key=place)


def main(arguments: list[str] | None = None) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (InputError, CycloptsError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0
