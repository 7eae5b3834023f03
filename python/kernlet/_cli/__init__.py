"""The `kernlet` command."""

import argparse
import os
import sys

import kernlet
from kernlet._cli import cache, compile, doctor


def main() -> int:
    parser = argparse.ArgumentParser("kernlet", description=kernlet.__doc__)
    parser.add_argument("--version", action="version", version=f"kernlet {kernlet.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (doctor, compile, cache):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    arguments = parser.parse_args()
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except (kernlet.Error, RuntimeWarning) as error:
        print(f"kernlet: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
