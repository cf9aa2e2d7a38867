"""Taking commands from the manual, and running them as they stand there."""

import re

from command import installation_for
from harness.programs import SOURCE, clean_environment, run


def section(page, title):
    """The text under a heading of the second level, with its subsections."""
    return (SOURCE / page).read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]


def blocks(page, language="sql"):
    return re.findall(rf"^```{language}\n(.*?)^```", (SOURCE / page).read_text(), re.M | re.S)


def transcripts(page):
    """For each example of a terminal session, its command and what that prints."""
    return [tuple(block.removeprefix("$ ").split("\n", 1)) for block in blocks(page, "console")]


def with_addresses(text, pair):
    """Replace the manual's connection strings with those of the pair."""
    text = re.sub(r"host=(old|publisher|babelfish) dbname=\w+", pair.pub.dsn, text)
    return re.sub(r"""(?<=["'])(host=(new|copy) )?dbname=\w+""", pair.sub.dsn, text)


def shell(commands, pair, status=0):
    """Run commands in which $OLD is the pair's publisher and $NEW its subscriber, and return all that they print."""
    environment = clean_environment() | {"OLD": pair.pub.dsn, "NEW": pair.sub.dsn}
    environment["PATH"] = f"{installation_for(pair).bindir}:{environment['PATH']}"
    done = run(["sh", "-ec", f"exec 2>&1\n{with_addresses(commands, pair)}"], check=False, env=environment)
    assert done.returncode == status, done.stdout
    return done.stdout
