#include "cli/options.hpp"

#include <algorithm>
#include <charconv>
#include <functional>
#include <set>

#include "cli/failure.hpp"

namespace ddlrepl::cli {

const char* const kUsage = R"(ddlrepl starts a subscriber from a live publisher, and compares the two.

Usage:
  ddlrepl clone --from DSN --to DSN --publication NAME [OPTION]...
  ddlrepl diff  --from DSN --to DSN [OPTION]...

General options:
      --from=DSN             the publisher: a database name, connection string or URI
      --to=DSN               the subscriber
      --publication=NAME     the publication; may be repeated
  -w, --no-password          never prompt for a password
  -V, --version              show the version, then exit
  -?, --help                 show this help, then exit

Options of clone:
      --subscription=NAME    name of the subscription and its slot (default: the publication's)
  -j, --jobs=N               copy tables and build indexes N at a time (default: 1)
      --connection=DSN       how the subscriber reaches the publisher (default: as --from)
      --bindir=DIR           where pg_dump and pg_restore are (default: beside ddlrepl, then PATH)
      --lock-timeout=SECONDS wait so long for a lock on the publisher, then try again (default: 10)

Options of diff:
      --data                 compare rows too
      --json                 print the result as JSON
      --timeout=SECONDS      wait so long for the subscriber to catch up (default: 300)
      --no-wait              compare without waiting

Exit status: 0 on success, 1 when diff finds a difference, 2 on trouble.
)";

namespace {

using Command = Options::Command;

[[noreturn]] void misuse(const std::string& text) { fail({text, "Try \"ddlrepl --help\" for more information."}); }

struct Known {
  std::string name;
  char letter;
  bool takes_value;
  std::function<void(const std::string&)> apply;
};

Known flag(const char* name, char letter, bool& target) {
  return {name, letter, false, [&target](const std::string&) { target = true; }};
}

template <class Text>
Known text(const char* name, Text& target) {
  return {name, 0, true, [&target](const std::string& value) { target = value; }};
}

Known number(const char* name, char letter, int& target, int most) {
  return {name, letter, true, [=, &target](const std::string& value) {
            const char* end = value.data() + value.size();
            const auto [stop, error] = std::from_chars(value.data(), end, target);
            if (error != std::errc() || stop != end || target < 1 || target > most) {
              misuse(std::string(name) + " must be a number from 1 to " + std::to_string(most));
            }
          }};
}

std::vector<Known> known_options(Options& options) {
  constexpr int kWeek = 7 * 24 * 3600;
  const auto add_publication = [&options](const std::string& name) {
    if (!core::contains(options.publications, name)) options.publications.push_back(name);
  };
  std::vector<Known> known = {text("--from", options.from),
                              text("--to", options.to),
                              {"--publication", 0, true, add_publication},
                              flag("--no-password", 'w', options.no_password)};
  if (options.command == Command::clone) {
    known.insert(known.end(), {text("--subscription", options.subscription), text("--connection", options.connection),
                               text("--bindir", options.bindir), number("--jobs", 'j', options.jobs, 128),
                               number("--lock-timeout", 0, options.lock_timeout, kWeek)});
  } else {
    known.insert(known.end(), {flag("--data", 0, options.data), flag("--json", 0, options.json),
                               flag("--no-wait", 0, options.no_wait), number("--timeout", 0, options.timeout, kWeek)});
  }
  return known;
}

// Splits --name=value and -xvalue.
std::pair<std::string, std::optional<std::string>> split(const std::string& argument) {
  const bool is_long = argument[1] == '-';
  const std::size_t end = is_long ? argument.find_first_of("= ") : 2;
  if (end >= argument.size()) return {argument, std::nullopt};
  return {argument.substr(0, end), argument.substr(end + is_long)};
}

}  // namespace

Options parse_options(const Strings& arguments) {
  Options options;
  if (core::overlap(arguments, {"--help", "-?"})) return options;
  if (core::overlap(arguments, {"--version", "-V"})) {
    options.command = Command::version;
    return options;
  }
  if (arguments.empty() || (arguments[0] != "clone" && arguments[0] != "diff")) {
    misuse("the first argument must be \"clone\" or \"diff\"");
  }
  options.command = arguments[0] == "clone" ? Command::clone : Command::diff;

  const std::vector<Known> known = known_options(options);
  std::set<std::string> given;
  for (std::size_t i = 1; i < arguments.size(); i++) {
    if (arguments[i].size() < 2 || arguments[i][0] != '-') {
      misuse("argument " + std::to_string(i + 1) + " is not an option; a connection string with spaces needs quotes");
    }
    auto [name, value] = split(arguments[i]);
    const auto option = std::find_if(known.begin(), known.end(), [&name = name](const Known& candidate) {
      return name == candidate.name || name == std::string{'-', candidate.letter};
    });
    if (option == known.end()) misuse(arguments[0] + " has no option " + name);
    if (value && !option->takes_value) misuse(option->name + " takes no value");
    if (!value && option->takes_value) {
      if (++i == arguments.size()) misuse(option->name + " needs a value");
      value = arguments[i];
    }
    option->apply(value.value_or(""));
    given.insert(option->name);
  }

  if (given.count("--from") == 0 || given.count("--to") == 0) misuse(arguments[0] + " needs --from and --to");
  if (options.command == Command::clone) {
    if (options.publications.empty()) misuse("clone needs --publication");
    if (given.count("--subscription") == 0) options.subscription = options.publications.front();
    if (options.subscription.empty() || options.subscription.size() > 63) {
      misuse("the subscription's name must be 1 to 63 bytes long");
    }
  }
  return options;
}

}  // namespace ddlrepl::cli
