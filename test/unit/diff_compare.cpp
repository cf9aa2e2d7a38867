#include <catch2/catch.hpp>

#include "cli/diff/compare.hpp"
#include "core/printed_sql.hpp"

using namespace ddlrepl::cli::diff;
using namespace ddlrepl::core;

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
  const Schema publisher{15,
                         {{{"s.gone", "table"}, {"s.gone", {}}},
                          {{"s.gone.a", "column"}, {"s.gone", {}}},
                          {{"s.t", "table"}, {"s.t", {{property::kColumnOrder, "a\nb\nc"}, {"owner", "alice"}}}},
                          {{"s.t.b", "column"}, {"s.t", {}}}}};
  const Schema subscriber{15, {{{"s.t", "table"}, {"s.t", {{property::kColumnOrder, "a\nc"}}}}}};
  CHECK(as_text(compare(publisher, subscriber)) ==
        "table s.gone: only on the publisher\n"
        "table s.t: differs\n  owner\n    publisher:  alice\n    subscriber: (none)\n"
        "column s.t.b: only on the publisher\n"
        "3 differences\n");
}

TEST_CASE("between major versions, replay compares the constants, operators and users' objects of an expression") {
  const Comparer replay{14, 18, true};
  CHECK(replay.agree("default", "timezone('UTC'::text, at)", "(at AT TIME ZONE 'UTC'::text)"));
  CHECK(replay.agree("default", "public.json(1.5)", "public.\"json\"(1.5)"));
  CHECK_FALSE(replay.agree("default", "public.f(1)", "other.f(1)"));
  CHECK_FALSE(replay.agree("expression", "(v > 0)", "(v >= 0)"));
  CHECK_FALSE(replay.agree("default", "now()", ""));
  CHECK_FALSE(Comparer{14, 18}.agree("default", "lower(a)", "upper(a)"));
  CHECK_FALSE(Comparer{18, 18, true}.agree("default", "lower(a)", "upper(a)"));
}

TEST_CASE("an expression agrees with itself on one line, as events of format 2 have it") {
  CHECK(Comparer{15, 15, true}.agree("expression", "CASE WHEN (a > 0) THEN 1 ELSE NULL::integer END",
                                     "\nCASE\n    WHEN (a > 0) THEN 1\n    ELSE NULL::integer\nEND"));
}

TEST_CASE("only replay allows for an enum's further labels") {
  CHECK(Comparer{15, 15, true}.agree(property::kLabels, "a\nc", "a\nb\nc"));
  CHECK_FALSE(Comparer{15, 15, true}.agree(property::kLabels, "a\nc", "c\na"));
  CHECK_FALSE(Comparer{15, 15, true}.agree(property::kLabels, "a\nc", "a"));
  CHECK_FALSE(Comparer{15, 15}.agree(property::kLabels, "a\nc", "a\nb\nc"));
}

TEST_CASE("options are compared in any order, and without the server's own") {
  CHECK(elements_of(R"({a=1,"b=x,\"y\" \\",""})") == Strings{"a=1", R"(b=x,"y" \)", ""});
  const auto with = [](const char* options) {
    return Schema{15, {{{"s.t", "table"}, {"s.t", {{"options", options}}}}}};
  };
  CHECK(compare(with("{a=1,b=2}"), with("{b=2,pg_attver=7,a=1}")).empty());
  CHECK(compare(with("{a=1}"), with("{a=2}")).at(0).changes.at(0) == PropertyDifference{"options", "a=1", "a=2"});
}

TEST_CASE("two roles that are mapped to one name count as one") {
  SchemaObject object;
  object.set_grants({{"bob", "SELECT", "", false},
                     {"PUBLIC", "SELECT", "bob", false},
                     {"bob", "SELECT", "", true},
                     {"bob", "INSERT", "", false}});
  CHECK(object[property::kPrivileges] == "PUBLIC: SELECT BY bob; bob: INSERT, SELECT WITH GRANT OPTION");
}
