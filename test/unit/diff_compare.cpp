#include <catch2/catch.hpp>

#include "cli/diff/compare.hpp"
#include "cli/diff/sql_text.hpp"

using namespace ddlrepl::cli::diff;

TEST_CASE("a definition equals itself after a dump") {
  CHECK(same_sql("CHECK (a::text = ANY (ARRAY['x'::character varying, 'y,]'::character varying]::text[]))",
                 "CHECK (a::text = ANY (ARRAY['x'::character varying::text, 'y,]'::character varying::text]))"));
  CHECK(
      same_sql("SELECT 'a'::text AS k UNION SELECT 'b'::text", "SELECT 'a'::text AS k UNION SELECT 'b'::text AS text"));
  CHECK(same_sql("SELECT NULL::character varying", "SELECT NULL::character varying AS \"varchar\""));
}

TEST_CASE("real differences in definitions remain") {
  CHECK_FALSE(same_sql("ARRAY['x'::text]::name[]", "ARRAY['y'::text::name]"));
  CHECK_FALSE(same_sql("SELECT 'a b'", "SELECT 'a  b'"));
  CHECK_FALSE(same_sql("SELECT 'a'::text AS k", "SELECT 'a'::text"));
  CHECK_FALSE(same_sql("SELECT t.a FROM t", "SELECT a FROM t"));
}

TEST_CASE("a constant with a collation is the same in parentheses") {
  CHECK(same_sql("a < ('x'::text || 'z'::text COLLATE sys.ci)", "a < ('x'::text || ('z'::text COLLATE sys.ci))"));
  CHECK_FALSE(same_sql("'z'::text COLLATE sys.ci", "('z'::text COLLATE sys.cs)"));
  CHECK_FALSE(same_sql("('x'::text || a) COLLATE sys.ci", "'x'::text || a COLLATE sys.ci"));
}

TEST_CASE("only qualifiers that 16 leaves out are ignored") {
  CHECK(same_sql_across_16("SELECT t.a, \"T\".t FROM s.t WHERE t.t > 1.5", "SELECT a, t FROM s.t WHERE t > 1.5"));
  CHECK_FALSE(same_sql_across_16("SELECT a.x FROM a, b", "SELECT b.x FROM a, b"));
  CHECK_FALSE(same_sql_across_16("SELECT 1.5", "SELECT 5"));
  CHECK_FALSE(same_sql_across_16("SELECT 't.a'", "SELECT 'a'"));
  CHECK_FALSE(same_sql_across_16("SELECT t.a FROM t LIMIT 1", "SELECT a FROM t"));
}

TEST_CASE("text that is cut off anywhere can still be compared") {
  const std::string whole = "SELECT ARRAY[f(1, 2), 'it''s']::numeric(3,1)[] AS \"a\"\"b\", x::int[] AS";
  for (std::size_t length = 0; length < whole.size(); length++) {
    CHECK_FALSE(same_sql(whole.substr(0, length), whole));
    CHECK(same_sql_across_16(whole.substr(0, length), whole.substr(0, length)));
  }
}

TEST_CASE("a missing table is one difference, and a missing column is not one of order") {
  const DatabaseObjects publisher{15,
                                  {{{"s.gone", "table"}, {"s.gone", {}}},
                                   {{"s.gone.a", "column"}, {"s.gone", {}}},
                                   {{"s.t", "table"}, {"s.t", {{kColumnOrder, "a\nb\nc"}, {"owner", "alice"}}}},
                                   {{"s.t.b", "column"}, {"s.t", {}}}}};
  const DatabaseObjects subscriber{15, {{{"s.t", "table"}, {"s.t", {{kColumnOrder, "a\nc"}}}}}};
  CHECK(as_text(compare(publisher, subscriber)) ==
        "table s.gone: only on the publisher\n"
        "table s.t: differs\n  owner\n    publisher:  alice\n    subscriber: (none)\n"
        "column s.t.b: only on the publisher\n"
        "3 differences\n");
}
