"""A table that is written from the catalogs arrives as the publisher has it."""

from pathlib import Path

import pytest

from command import diff

pytestmark = [pytest.mark.once, pytest.mark.versions]

# The type of an identity column, and what is then done to its sequence.
IDENTITIES = {
    "int": ("int", "CACHE 1"),
    "smallint, counting down": ("smallint", "INCREMENT -1 MINVALUE -32768 MAXVALUE -1 START -1 RESTART"),
    "a narrower sequence": ("bigint", "AS smallint"),
    "a sequence that outgrows its column": ("int", "AS bigint START 7"),
}


def with_identity(name):
    column_type, change = IDENTITIES[name]
    return (
        f"CREATE TABLE t (id {column_type} GENERATED ALWAYS AS IDENTITY PRIMARY KEY); ALTER SEQUENCE t_id_seq {change}"
    )


@pytest.mark.parametrize("name", IDENTITIES)
def test_like_copies_an_identity(pair, name):
    pair.pub.sql(f"{with_identity(name)}; CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u DEFAULT VALUES")
    pair.converge()


@pytest.mark.parametrize("name", IDENTITIES)
def test_an_entering_table_keeps_the_type_of_its_identity(lab, name):
    pair = lab.pair(scope="")
    pair.pub.sql(f"{with_identity(name)}; ALTER PUBLICATION app ADD TABLE t")
    pair.converge()
    sequences = "SELECT * FROM pg_sequences WHERE schemaname = 'public'"
    assert pair.sub.query(sequences) == pair.pub.query(sequences)


def test_an_entering_table_brings_all_that_belongs_to_it(lab):
    shared, table = Path(__file__).with_name("dressed_table.sql").read_text().split("-- Up to here", 1)
    # From 16 on, rows are otherwise applied as the table's owner, whom its forced row security would refuse.
    pair = lab.pair(before=shared, scope="", options="run_as_owner = true" if lab.subscriber.major >= 16 else "")
    pair.pub.sql(f'--{table}; ALTER PUBLICATION app ADD TABLE "Dressed"')
    pair.converge()
    diff(pair)
