"""A follower gives schemas other names, or leaves objects out."""

import pytest

from following import refusal, run

pytestmark = pytest.mark.once


def test_warehouse_of_two_publishers(managed):
    shops = {"eu": managed, "us": managed.another(sub=managed.sub)}
    for region, shop in shops.items():
        shop.start(f"--map-schema=public={region}", before="CREATE TABLE t (id serial PRIMARY KEY, v text)")
    for region, shop in shops.items():
        shop.pub.sql(
            f"""INSERT INTO t (v) VALUES ('{region}'); ALTER TABLE public.t ADD r float8 DEFAULT random();
                CREATE VIEW w AS SELECT v, 'public.t' AS word FROM public.t"""
        )
    for region, shop in shops.items():
        shop.catch_up()
        assert shop.sub.query(f"TABLE {region}.w") == [(region, "public.t")]
        assert run(shop, "diff", "--data") == "no differences\n"
    managed.sub.sql("UPDATE us.t SET v = 'x'; ALTER TABLE us.t ADD own int")
    assert run(shops["eu"], "diff", "--data", "--live") == "no differences\n"
    report = run(shops["us"], "diff", "--data", "--live", status=1)
    assert "column us.t.own: only on the subscriber" in report and "table public.t: rows differ" in report
    assert "cannot take its place" in run(shops["eu"], "switchover", status=2)
    shops["eu"].disable()
    assert "another name for schema" in refusal(shops["eu"], "--map-schema=public=other")


def test_ignored_objects_stay_behind(managed):
    managed.start("--ignore=scratch*", before="CREATE TABLE t (n int); CREATE TABLE scratch AS SELECT 1 AS n")
    managed.pub.sql("INSERT INTO scratch VALUES (2); ALTER TABLE scratch ADD m int; INSERT INTO t VALUES (1)")
    managed.converge("t")
    assert not managed.sub.has("scratch")
    assert run(managed, "diff", "--data") == "no differences\n"
