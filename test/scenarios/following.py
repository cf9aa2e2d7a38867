"""Helpers for the tests of ddlrepl follow."""

import command


def run(pair, name, *arguments, status=0):
    """Run another command as the follower's role, and return all that it prints."""
    done = command.finish(command.start(pair, name, "--to", pair.target, *arguments), status)
    return done.stdout + done.stderr


def refusal(pair, *arguments):
    """What a follower with these options says as it exits."""
    names = ["--publication", pair.publication, "--subscription", pair.subscription, "--map-role=postgres=admin"]
    return run(pair, "follow", *names, *arguments, status=2)
