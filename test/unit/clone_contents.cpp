#include <catch2/catch.hpp>

#include "cli/clone/contents.hpp"

using namespace ddlrepl::cli::clone;

namespace {

const char* const kListing =
    ";\n; Selected TOC Entries:\n"
    "1; 3079 100 EXTENSION - ddlrepl \n"
    "2; 0 0 COMMENT - EXTENSION ddlrepl \n;\tdepends on: 1\n"
    "3; 1247 200 TYPE public mood alice\n"
    "4; 1259 300 TABLE public wanted alice\n;\tdepends on: 3 99\n"
    "5; 0 0 ACL public TABLE wanted alice\n;\tdepends on: 4\n"
    "6; 0 0 ACL public COLUMN wanted.a alice\n;\tdepends on: 4 5\n"
    "7; 1259 400 TABLE public other alice\n;\tdepends on: 3\n"
    "8; 0 0 TABLE ATTACH public other alice\n;\tdepends on: 4 7\n"
    "9; 0 0 USER MAPPING - USER MAPPING alice SERVER s alice\n";

}  // namespace

TEST_CASE("local objects leave the archive's contents with their comments") {
  CHECK(as_list(without_local(parse_contents(kListing), {{kExtensionCatalog, 100}})) == "3;\n4;\n5;\n6;\n7;\n8;\n");
}

TEST_CASE("a partial scope keeps what it needs and what belongs to it") {
  CHECK(as_list(narrow(parse_contents(kListing), {{kRelationCatalog, 300}})) == "3;\n4;\n5;\n6;\n");
  CHECK(narrow(parse_contents(kListing), {}).empty());
}

TEST_CASE("an unknown line in the archive's contents is an error") {
  CHECK_THROWS_WITH(parse_contents("1: what\n"), Catch::Contains("1: what"));
}

TEST_CASE("version stamps leave the archive, which keeps its length") {
  CHECK(without_version_stamps("a SET (pg_attver=1); b SET (pg_attver=12, n_distinct=3); c SET (pg_attver=5); SET (",
                               {"pg_attver=1", "pg_attver=12, n_distinct=3"}) ==
        "a RESET (pg_attver); b SET (n_distinct=3              ); c SET (pg_attver=5); SET (");
}

TEST_CASE("an entry's SQL does not depend on its place in the script") {
  const auto entry = [](const std::string& id, const std::string& name, const std::string& sql) {
    return "--\n-- TOC entry " + id + " (class 1259 OID 7)\n-- Dependencies: " + id + "\n-- Name: " + name +
           "; Type: TABLE; Schema: s\n--\n\n" + sql + "\n\n\n";
  };
  const std::string heap = "SET default_table_access_method = heap;\n\n";
  const std::string other = "SET default_table_access_method = other;\n\n";
  const std::string b = "CREATE TABLE b (\n\n);";
  const auto first =
      split_script(heap + entry("1", "a", "CREATE TABLE a ();") + entry("2", "b", b) + "-- Completed on 1\n");
  const auto second =
      split_script(heap + entry("5", "b", b) + other + entry("6", "a", "CREATE TABLE a ();") + "-- Completed on 2\n");
  CHECK(first.at(2) == second.at(5));
  CHECK(first.at(2).find(b) != std::string::npos);
  CHECK(first.at(1) != second.at(6));
}
