"""The commands of the manual's pages on Babelfish run as written."""

from harness import BabelfishPair
from manual import blocks, shell, with_addresses

SHOP = """CREATE DATABASE shop
          GO
          USE shop
          CREATE TABLE Orders (Id INT IDENTITY PRIMARY KEY, Note NVARCHAR(20))
          INSERT Orders (Note) VALUES ('first')
          GO
          CREATE PROCEDURE Tidy AS DELETE Orders"""


def test_a_second_babelfish_server(babelfish_installation, lab):
    pair = BabelfishPair(lab, babelfish_installation)
    pair.subscription = "app"
    set_up, allow_capture_off, capture_off, over_tds = blocks("docs/babelfish.md")
    on_publisher, on_subscriber = with_addresses(set_up, pair).split("\n\n")
    pair.pub.sql(on_publisher)
    pair.sub.sql(on_subscriber)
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


def test_translation(unpublished):
    pair = unpublished
    pair.subscription = "plain"
    publish, translations, left_to_do = blocks("docs/translate.md")
    copy, cut_over = blocks("docs/translate.md", "sh")
    pair.tds.sql(SHOP)
    pair.pub.sql(publish)
    assert shell(copy.partition("\n")[2], pair).endswith("no differences\n")  # The fixture has made the database.
    pair.tsql("ALTER TABLE Orders ADD Paid BIT")
    assert "boolean" in pair.pub.sql(translations)
    assert "tidy" in pair.sub.sql(left_to_do).lower() and "tidy" in pair.pub.sql(blocks("README.md")[2]).lower()
    shell(cut_over, pair)
    assert pair.sub.sql("INSERT INTO orders (paid) VALUES (true) RETURNING id") == "2"
