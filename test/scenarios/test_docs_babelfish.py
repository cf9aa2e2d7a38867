"""The commands of the manual's pages on Babelfish run as written."""

import re

from harness import BabelfishPair
from harness.programs import SOURCE
from manual import blocks, shell, with_addresses

SHOP = """CREATE DATABASE shop
          GO
          USE shop
          CREATE TABLE Orders (Id INT IDENTITY PRIMARY KEY, Note NVARCHAR(20))
          INSERT Orders (Note) VALUES ('first')
          GO
          CREATE PROCEDURE Tidy AS EXEC ('DELETE Orders')"""


def test_a_second_babelfish_server(babelfish_installation, lab):
    pair = BabelfishPair(lab, babelfish_installation)
    pair.subscription = "app"
    publish, subscribe = blocks("docs/guides/babelfish.md")
    allow_capture_off, capture_off, over_tds = blocks("docs/tsql.md")
    pair.pub.sql(publish)
    pair.sub.sql(with_addresses(subscribe, pair))
    pair.pub_tds.sql(SHOP)
    pair.converge()

    pair.sub.sql(over_tds)
    pair.disable()
    pair.enable()
    pair.pub.sql(allow_capture_off)
    pair.pub_tds.sql(f"{capture_off}\nCREATE TABLE OnlyHere (N INT)", "shop")
    pair.pub_tds.sql("CREATE TABLE Everywhere (N INT)", "shop")
    pair.catch_up()
    assert pair.sub.has("shop_dbo.everywhere") and not pair.sub.has("shop_dbo.onlyhere")
    assert pair.routes()[-1] == "tds"


def test_clone_and_cut_over(babelfish_installation, lab):
    pair = BabelfishPair(lab, babelfish_installation)
    clone, diff, cut_over = blocks("docs/guides/babelfish.md", "sh")
    pair.pub_tds.sql(SHOP)
    pair.pub.sql(blocks("docs/guides/babelfish.md")[0])
    shell(clone, pair)
    pair.pub_tds.sql("ALTER TABLE Orders ADD Paid BIT", "shop")
    assert shell(diff, pair) == "no differences\n"
    shell(cut_over, pair)
    assert pair.sub_tds.sql("INSERT Orders (Paid) VALUES (1); SELECT MAX(Id) FROM Orders", "shop") == "2"


def test_translation(unpublished):
    pair = unpublished
    pair.subscription = "plain"
    publish, translations, left_to_do = blocks("docs/guides/translate.md")
    copy, cut_over = blocks("docs/guides/translate.md", "sh")
    pair.tds.sql(SHOP)
    pair.pub.sql(publish)
    assert shell(copy.partition("\n")[2], pair).endswith("no differences\n")  # The fixture has made the database.
    pair.tsql("ALTER TABLE Orders ADD Paid BIT")
    assert "boolean" in pair.pub.sql(translations)
    assert "tidy" in pair.sub.sql(left_to_do).lower() and "tidy" in pair.pub.sql(blocks("README.md")[2]).lower()
    shell(cut_over, pair)
    assert pair.sub.sql("INSERT INTO orders (paid) VALUES (true) RETURNING id") == "2"


def test_porting(translated):
    pair = translated
    page = (SOURCE / "docs/guides/porting.md").read_text()
    examples = re.findall(r"^```tsql\n([^`]*)```\n\n```sql\n([^`]*)```", page, re.M)
    table, routines, view = (block for block in blocks("docs/guides/porting.md", "tsql") if block.startswith("CREATE"))
    search_path, definition = (
        block for block in blocks("docs/guides/porting.md") if re.search("search_path|viewdef", block)
    )
    pair.tsql(
        f"""{table}
            INSERT Orders (Customer, Paid, Rebate, Placed) VALUES ('Ann', 1, 0.15, '2024-03-01'),
              ('ANN ', 1, 123456.78, '2024-02-29'), ('ben', 1, NULL, NULL), ('Dan', 0, 1, NULL)
            GO
            {routines}
            GO
            {view}"""
    )
    pair.pub.sql("SELECT ddlrepl.sync_sequences()")
    pair.catch_up()
    pair.disable()
    pair.sub.sql(search_path.replace("shop ", f"{pair.sub.name} "))
    assert len(examples) >= 6
    for on_babelfish, on_copy in examples:
        assert pair.sub.sql(on_copy) == pair.tsql(on_babelfish) != "", on_copy
    assert "real_to_numeric" in pair.sub.sql(definition)
