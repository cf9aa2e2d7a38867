#include "core/connection_string.hpp"

#include <catch2/catch.hpp>

using namespace ddlrepl::core;

TEST_CASE("server options are added to a connection string once, and keep those that it has") {
  const auto [given, wanted] = GENERATE(table<std::string, std::string>({
      {"", "options='-c a=b'"},
      {"host=h", "host=h options='-c a=b'"},
      {"host=h password=", "host=h password='' options='-c a=b'"},
      {"password='x options=y' host=h", "password='x options=y' host=h options='-c a=b'"},
      {"options = -cx=y host=h", "options = '-cx=y -c a=b' host=h"},
      {R"(options='-c x=it\'s\\ y')", R"(options='-c x=it\'s\\ y -c a=b')"},
      {"postgres://h/db", "postgres://h/db?options=-c%20a%3Db"},
      {"postgresql://me:why?@h/db?port=1", "postgresql://me:why?@h/db?port=1&options=-c%20a%3Db"},
      {"postgresql:///db?options=-cx%3Dy&port=1", "postgresql:///db?options=-cx%3Dy%20-c%20a%3Db&port=1"},
  }));
  CHECK(with_server_options(given, "-c a=b") == wanted);
  CHECK(with_server_options(wanted, "-c a=b") == wanted);
}
