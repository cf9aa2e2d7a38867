#include "core/migration.hpp"

#include <catch2/catch.hpp>

using namespace ddlrepl::core;

namespace {

Piece table(const std::string& name) { return {.kind = PieceKind::table, .key = "t", .schema = "s", .name = name}; }

Piece part(PieceKind kind, const std::string& key, const std::string& name, const std::string& definition = "") {
  return {.kind = kind, .key = key, .parent = "t", .schema = "s", .table = "t", .name = name, .definition = definition};
}

Piece column(const std::string& name, const std::string& type, const Capacity& capacity = {}) {
  Piece piece = part(PieceKind::column, "t/1", name);
  piece.column = {.type = type, .capacity = capacity};
  return piece;
}

Strings steps(const Pieces& before, const Pieces& after) {
  Strings all;
  for (const MigrationStep& step : plan_migration(before, after).steps) all.push_back(step.sql);
  return all;
}

}  // namespace

TEST_CASE("a new table comes after what it uses, and before its constraints") {
  Piece name = column("a", "text");
  name.support = {"CREATE COLLATION c"};
  CHECK(steps({}, {part(PieceKind::key, "k", "k", "UNIQUE (a)"), name, table("t")}) ==
        Strings{"CREATE COLLATION c", "CREATE TABLE s.t (a text)", "ALTER TABLE s.t ADD CONSTRAINT k UNIQUE (a)"});
}

TEST_CASE("a new name leaves alone what mentions it") {
  CHECK(steps({table("t"), column("a", "integer"), part(PieceKind::check, "c", "c", "CHECK (a > 0)")},
              {table("t"), column("b", "integer"), part(PieceKind::check, "c", "c", "CHECK (b > 0)")}) ==
        Strings{"ALTER TABLE s.t RENAME COLUMN a TO b"});
}

TEST_CASE("a dropped table takes its parts along") {
  CHECK(steps({table("t"), column("a", "integer"), part(PieceKind::index, "i", "i", "(a)")}, {}) ==
        Strings{"DROP TABLE s.t"});
}

TEST_CASE("a conversion keeps an index that the publisher has only rebuilt") {
  const Piece narrow = column("a", "integer", {"integer", 1});
  const Piece wide = column("a", "bigint", {"integer", 2});
  CHECK(keeps_values(narrow, wide));
  CHECK_FALSE(keeps_values(wide, narrow));
  CHECK(steps({narrow, part(PieceKind::index, "old", "i", "(a)")}, {wide, part(PieceKind::index, "new", "i", "(a)")}) ==
        Strings{"ALTER TABLE s.t ALTER COLUMN a TYPE bigint"});
}

TEST_CASE("the rows that are there get the publisher's value, and later ones the default") {
  Piece added = column("a", "date");
  added.column.default_value = "now()";
  added.fill = "'2020-01-01'";
  CHECK(steps({table("t")}, {table("t"), added}) == Strings{"ALTER TABLE s.t ADD COLUMN a date DEFAULT '2020-01-01'",
                                                            "ALTER TABLE s.t ALTER COLUMN a SET DEFAULT now()"});
}

TEST_CASE("pieces that have been stored need no steps") {
  const Pieces pieces{table("t"), column("a", "text", {"varchar", 9, 1}), part(PieceKind::key, "k", "k", "UNIQUE (a)")};
  const Pieces stored = decode_pieces(encode_pieces(pieces));
  CHECK(stored.at(1).column.capacity == pieces.at(1).column.capacity);
  CHECK(steps(stored, pieces).empty());
}
