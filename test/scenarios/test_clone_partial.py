"""Cloning a part of a database with few privileges, and into a database that has other things."""

import pytest

from command import clone, diff, skip_unless_clonable
from harness.wire import Wire
from manual import blocks, shell

pytestmark = [pytest.mark.once, pytest.mark.versions]

SHOP = """
    CREATE SCHEMA sales; CREATE SCHEMA "H R"; CREATE TABLE "H R"."P""ay" (id serial, amount int);
    CREATE TYPE mood AS ENUM ('ok');
    CREATE TABLE sales.customer (id serial PRIMARY KEY, name text, m mood, email text NOT NULL UNIQUE,
        password_hash text);
    CREATE TABLE sales.orders (id int PRIMARY KEY, customer int REFERENCES sales.customer);
    CREATE VIEW sales.names AS SELECT id, name FROM sales.customer;
    INSERT INTO sales.customer (name, email) VALUES ('a', 'a@secret'); INSERT INTO sales.orders VALUES (1, 1);"""


def as_role(pair, role):
    return f"{pair.pub.dsn} user={role}"


@pytest.fixture
def shop(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(SHOP)
    return pair


def test_a_role_that_may_read_only_what_is_published(shop):
    shop.publish("", "schemas => '{sales}'")
    shop.pub.sql("CREATE ROLE feed LOGIN REPLICATION; GRANT USAGE ON SCHEMA sales TO feed")
    shop.sub.sql("CREATE ROLE feed")
    assert "may not read sales.customer, sales.orders" in clone(shop, "--from", as_role(shop, "feed"), status=2).stderr
    shop.pub.sql("GRANT SELECT ON ALL TABLES IN SCHEMA sales TO feed")
    clone(shop, "--from", as_role(shop, "feed"))
    assert "user=feed" in shop.sub.value(
        "SELECT subconninfo FROM pg_subscription WHERE subname = %s", shop.subscription
    )
    shop.pub.sql("ALTER TABLE sales.orders ADD r float8 DEFAULT random()")
    assert diff(shop, "--data").stdout == "no differences\n"


def test_a_powerful_password_is_not_stored_unasked(shop):
    shop.publish("", "schemas => '{sales}'")
    refusal = clone(shop, "--from", f"{shop.pub.dsn} password=precious", status=2).stderr
    assert 'would store the password of role "postgres"' in refusal and "precious" not in refusal
    clone(shop, "--from", f"{shop.pub.dsn} password=precious", "--connection", shop.pub.dsn)


@pytest.mark.extension("citext")
def test_a_second_source_joins_a_database_that_has_others(lab, shop):
    shop.publish("", "schemas => '{sales}'")
    shop.sub.sql("CREATE SCHEMA tools; CREATE EXTENSION citext SCHEMA tools; CREATE SEQUENCE counter START 7")
    clone(shop)
    second = lab.link(sub=shop.sub)
    second.pub.sql(
        """CREATE EXTENSION citext; CREATE SEQUENCE counter; SELECT setval('counter', 99);
           CREATE TYPE mood AS ENUM ('other');
           CREATE SCHEMA stock; CREATE TABLE stock.item (id int PRIMARY KEY, m mood); INSERT INTO stock.item VALUES (1);
           CREATE SCHEMA sales; CREATE TABLE sales.orders ()"""
    )
    second.publish("FOR TABLE sales.orders", "schemas => '{stock}'")
    refusal = clone(second, status=2).stderr
    assert "already has table sales.orders" in refusal and "another definition of type public.mood" in refusal
    second.pub.sql("DROP TABLE sales.orders; ALTER TYPE mood RENAME VALUE 'other' TO 'ok'")
    clone(second)
    for pair in (shop, second):
        assert diff(pair, "--data").stdout == "no differences\n"
    assert shop.sub.value("SELECT nextval('counter')") == 7


@pytest.mark.since(15)
def test_the_manuals_replica_for_analysts(shop):
    publish, make_role, prepare, look, migrate = blocks("docs/guides/analysts.md")
    shop.pub.sql(publish + make_role)
    shop.sub.sql(prepare)
    (command,) = blocks("docs/guides/analysts.md", "sh")
    shell(command, shop)
    shop.publication = shop.subscription = "analysts"
    wire = Wire(shop.pub, "analysts")
    assert shop.sub.sql(look) == "1|a|"
    shop.pub.sql(migrate + "INSERT INTO sales.customer (name, email) VALUES ('b', 'b@secret')")
    assert diff(shop, "--data").stdout == "no differences\n"
    assert wire.found("@secret", 'P"ay') == []
    assert shop.pub.fails("SELECT email FROM sales.customer", user="analysts_feed").sqlstate == "42501"
    assert shop.pub.fails("TABLE ddlrepl.ddl_events", user="analysts_feed").sqlstate == "42501"
