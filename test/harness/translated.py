"""A Babelfish publisher with a stock PostgreSQL subscriber."""

from .babelfish import start_babelfish
from .installation import Installation
from .lab import Lab
from .pair import Pair


class TranslatedPair(Pair):
    """The publisher has the logical database shop, and allows ROWVERSION and IDENTITY() in it."""

    def __init__(self, lab: Lab, installation: Installation, mode: str = "multi-db") -> None:
        pub, self.tds = start_babelfish(lab, installation, mode)
        super().__init__(pub, lab.database(lab.subscriber), "translated")
        self.pub.sql(
            f"""ALTER DATABASE {pub.name} SET babelfishpg_tsql.escape_hatch_rowversion = 'ignore';
                ALTER DATABASE {pub.name} SET babelfishpg_tsql.escape_hatch_identity_function = 'ignore'"""
        )
        self.sub.sql(f"ALTER DATABASE {self.sub.name} SET search_path = shop_dbo, dbo, public")
        self.sub.close()

    def start(self) -> "TranslatedPair":
        """Subscribe while the publisher is still empty."""
        self.publish(arguments="translate => true")
        self.subscribe()
        self.tds.sql("CREATE DATABASE shop")
        self.catch_up()
        return self

    def tsql(self, script: str) -> str:
        return self.tds.sql(script, "shop")

    def untranslated(self) -> list[tuple[str, str]]:
        """Catch up, require the same list on both nodes, and return its kinds and identities."""
        self.catch_up()
        query = "SELECT * FROM ddlrepl.untranslated ORDER BY kind, identity"
        listed = self.pub.query(query)
        assert self.sub.query(query) == listed
        return [(kind, identity) for kind, identity, _, _ in listed]
