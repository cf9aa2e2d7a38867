#include <catch2/catch.hpp>

#include "cli/options.hpp"

using namespace ddlrepl::cli;
using Catch::Contains;

TEST_CASE("options take their values in either form") {
  const CommandOptions options =
      parse_options({"clone", "--from=host=a dbname=b", "--to", "", "--publication", "p", "--publication=q", "-j4"});
  CHECK(options.command == CommandOptions::Command::clone);
  CHECK(options.from == "host=a dbname=b");
  CHECK(options.publications == Strings{"p", "q"});
  CHECK(options.subscription == "p");
  CHECK(options.jobs == 4);
}

TEST_CASE("mistakes on the command line are named") {
  CHECK_THROWS_WITH(parse_options({}), Contains("\"clone\" or \"diff\""));
  CHECK_THROWS_WITH(parse_options({"diff", "--from=a"}), "diff needs --from and --to");
  CHECK_THROWS_WITH(parse_options({"clone", "--from=a", "--to=b"}), "clone needs --publication");
  CHECK_THROWS_WITH(parse_options({"check"}), "check needs --from");
  CHECK_THROWS_WITH(parse_options({"switchover", "-x"}), "switchover has no option -x");
  CHECK_THROWS_WITH(parse_options({"clone", "--data"}), "clone has no option --data");
  CHECK_THROWS_WITH(parse_options({"diff", "--data=yes"}), "--data takes no value");
  CHECK_THROWS_WITH(parse_options({"diff", "--to"}), "--to needs a value");
  CHECK_THROWS_WITH(parse_options({"switchover", "--from=a", "--to=b", "--pause=x"}), Contains("needs --resume"));
  for (const char* jobs : {"0", "-1", "2x", "", "99999999999"}) {
    CHECK_THROWS_WITH(parse_options({"clone", "--jobs", jobs}), Contains("--jobs must be a number"));
  }
}

TEST_CASE("no complaint about the command line repeats a password") {
  CHECK_THROWS_WITH(parse_options({"password=secret"}), !Contains("secret"));
  CHECK_THROWS_WITH(parse_options({"diff", "--form=password=secret"}), !Contains("secret"));
  CHECK_THROWS_WITH(parse_options({"diff", "--from", "host=a", "password=secret"}), !Contains("secret"));
}
