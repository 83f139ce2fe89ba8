"""`beliefgate acls`."""

import shlex
from itertools import groupby
from typing import Annotated

import typer

from beliefgate.cli import output
from beliefgate.cli.options import Json

Principal = Annotated[str, typer.Option(help="The Kafka principal for this role.")]


def acls(
    sender: Principal = "User:sender",
    subscriber: Principal = "User:subscriber",
    operator: Principal = "User:operator",
    worker: Principal = "User:worker",
    prefix: Annotated[str, typer.Option(envvar="BELIEFGATE_PREFIX")] = "memory.",
    json: Json = False,
) -> None:
    """Print the least Kafka ACLs, as a script that hands its arguments to kafka-acls.sh."""
    from beliefgate.kafka.acls import grants

    principals = {
        "sender": sender,
        "subscriber": subscriber,
        "operator": operator,
        "worker": worker,
    }
    if json:
        for grant in grants(prefix, principals):
            output.print_json(grant)
        return
    output.say("set -e")
    for role, granted in groupby(grants(prefix, principals), lambda grant: grant.role):
        output.say()
        output.say(f"# {role}")
        for grant in granted:
            words = ["--add", "--allow-principal", grant.principal, "--operation", grant.operation]
            words += ["--resource-pattern-type", grant.pattern]
            words += [word for name in grant.names for word in (f"--{grant.resource}", name)]
            output.say(f'kafka-acls.sh "$@" {shlex.join(words)}')
