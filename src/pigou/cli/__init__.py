"""The command line: flags to a verb, and its result to standard output."""

import io
import os
import sys
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from pigou.cli.flags import WORDS
from pigou.errors import InputError

VERBS = ("design", "estimate", "bound", "diagnose", "learn", "apply", "optimize", "example")

app = App(
    name="pigou",
    help="From a randomised experiment to a policy, with guarantees.",
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)


for place, verb in enumerate(VERBS):
    app.command(getattr(import_module(f"pigou.cli.{verb}"), verb), sort_key=place)


def main(arguments: list[str] | None = None) -> int:
    WORDS.set(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack the data's letters
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(WORDS.get(), exit_on_error=False, print_error=False)
    except (InputError, CycloptsError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        # Drafts are gone by now. A normal exit would wait for compiled code on other threads.
        print("stopped", file=sys.stderr, flush=True)
        os._exit(130)
    return 0
