#include "cli/options.hpp"

#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <variant>

#include "cli/failure.hpp"

namespace ddlrepl::cli {

const char* const kUsage = R"(ddlrepl starts a subscriber from a live publisher, compares the two, and switches over.

Usage:
  ddlrepl check --from DSN [--to DSN] [OPTION]...
  ddlrepl clone --from DSN --to DSN --publication NAME [OPTION]...
  ddlrepl follow --from DSN --to DSN --publication NAME [OPTION]...
  ddlrepl switchover --from DSN --to DSN [OPTION]...
  ddlrepl diff --from DSN --to DSN [OPTION]...
  ddlrepl mend --from DSN --to DSN [OPTION]...
  ddlrepl clean-up --from DSN --to DSN [OPTION]...

General options:
      --from=DSN             the publisher: a database name, connection string or URI
      --to=DSN               the subscriber
      --publication=NAME     the publication; may be repeated
      --all-databases        all databases of the server in --from, but for the templates; with check,
                             clone --create, switchover, diff and clean-up
      --standbys-have-library
                             confirm that ddlrepl is installed on both servers' standbys; with check,
                             clone --create and switchover
  -w, --no-password          never prompt for a password
  -V, --version              show the version, then exit
  -?, --help                 show this help, then exit

Options of check:
      --json                 print the findings as JSON
      --timeout=SECONDS      wait so long for proof that the subscriber follows (default: 10)
      --carry-slots          check for a switchover with this option
      --create, --writable, --subscription, --connection, --bindir, --map-role, --map-tablespace
                             check for a clone with these options
      --follow, --map-schema, --ignore
                             check for a follower with these options

Options of clone:
      --create               also create the roles, the database and, if missing, the publication,
                             and fence the copy
      --writable             with --create, do not fence the copy
      --subscription=NAME    name of the subscription and its slot (default: the publication's)
  -j, --jobs=N               copy tables and build indexes N at a time (default: 1)
      --connection=DSN       how the subscriber reaches the publisher (default: as --from)
      --bindir=DIR           where pg_dump and pg_restore are (default: beside ddlrepl, then PATH)
      --map-role=FROM=TO     give the publisher's role another name here; may be repeated
      --map-tablespace=FROM=TO
                             the same for a tablespace
      --ignore=PATTERN       accept other values in the generated columns that match; may be repeated
      --lock-timeout=SECONDS wait so long for a lock on the publisher, then try again (default: 10)

Options of follow, which feeds a subscriber that cannot install the extension:
      --subscription=NAME    name of the follower and its slot (default: the publication's)
      --map-schema=FROM=TO   give the publisher's schema another name here; may be repeated
      --ignore=PATTERN       leave out the objects that match; may be repeated
      --map-role, --map-tablespace, --jobs, --bindir, --lock-timeout
                             as for clone

Options of switchover:
      --reverse              make the old primary follow the new one, for a way back
      --carry-slots          let other publications and logical slots go on at the new primary
      --pause=COMMAND        run this shell command just before writes pause
      --resume=COMMAND       run this one afterwards, with DDLREPL_PRIMARY set to "from" or "to"
      --no-compare-rows      leave out the comparison of rows
      --ignore=PATTERN       accept differences in the objects that match; may be repeated
  -j, --jobs=N               compare N tables at a time (default: 1)
      --timeout=SECONDS      give up after waiting so long for one thing (default: 300)
      --json                 print the result as JSON, and the steps to standard error
      --subscription=NAME    the subscription, if there are several
      --connection=DSN       how the old primary reaches the new one (default: as --to)

Options of diff:
      --data                 compare rows too
      --live                 compare while the publisher takes writes, and name the rows that differ
      --unreplicated         also compare what switchover carries: positions of sequences,
                             large objects, unlogged rows, user mappings, settings, roles
                             and privileges on the database
      --ignore=PATTERN       leave out the objects that match; may be repeated
  -j, --jobs=N               compare N tables at a time (default: 1)
      --json                 print the result as JSON
      --timeout=SECONDS      wait so long for the subscriber to catch up (default: 300)
      --no-wait              compare without waiting

Options of mend, which closes a gap after a lost slot:
      --subscription=NAME    the subscription, if there are several
      --ignore=PATTERN       accept differences in the objects that match; may be repeated
  -j, --jobs=N               compare and copy N tables at a time (default: 1)
      --timeout=SECONDS      wait so long for the subscriber to catch up (default: 300)
      --lock-timeout=SECONDS wait so long for a lock on the publisher (default: 10)

Options of clean-up, which ends the way back and removes what clone and switchover have made:
      --timeout=SECONDS      try so long to get a lock (default: 300)

Exit status: 0 on success, 1 when check or diff finds something, 2 on trouble.
)";

namespace {

using Command = CommandOptions::Command;

constexpr int kTimeoutOfCheck = 10;

[[noreturn]] void misuse(const std::string& text) {
  fail({.text = text, .hint = "Try \"ddlrepl --help\" for more information."});
}

struct OptionDefinition {
  const char* name;
  char letter = 0;
  std::variant<bool*, int*, std::string*, std::optional<std::string>*, Strings*> target;
  int maximum = 7 * 24 * 3600;   // for a number; most numbers are seconds
  std::set<Command> commands{};  // empty if every command has the option

  bool takes_value() const { return !std::holds_alternative<bool*>(target); }
  std::string spelling() const { return std::string("--") + name; }
};

std::vector<OptionDefinition> options_of_command(CommandOptions& options) {
  std::vector<OptionDefinition> all = {
      {.name = "from", .target = &options.from},
      {.name = "to", .target = &options.to},
      {.name = "publication", .target = &options.publications},
      {.name = "no-password", .letter = 'w', .target = &options.no_password},
      {.name = "all-databases",
       .target = &options.all_databases,
       .commands = {Command::check, Command::clone, Command::switchover, Command::diff, Command::clean_up}},
      {.name = "create", .target = &options.create, .commands = {Command::check, Command::clone}},
      {.name = "writable", .target = &options.writable, .commands = {Command::check, Command::clone}},
      {.name = "standbys-have-library",
       .target = &options.standbys_have_library,
       .commands = {Command::check, Command::clone, Command::switchover}},
      {.name = "subscription",
       .target = &options.subscription,
       .commands = {Command::check, Command::clone, Command::follow, Command::switchover, Command::mend}},
      {.name = "connection",
       .target = &options.connection,
       .commands = {Command::check, Command::clone, Command::switchover}},
      {.name = "bindir", .target = &options.bindir, .commands = {Command::check, Command::clone, Command::follow}},
      {.name = "map-role", .target = &options.map_roles, .commands = {Command::check, Command::clone, Command::follow}},
      {.name = "map-tablespace",
       .target = &options.map_tablespaces,
       .commands = {Command::check, Command::clone, Command::follow}},
      {.name = "map-schema", .target = &options.map_schemas, .commands = {Command::check, Command::follow}},
      {.name = "follow", .target = &options.follow, .commands = {Command::check}},
      {.name = "jobs",
       .letter = 'j',
       .target = &options.jobs,
       .maximum = 128,
       .commands = {Command::clone, Command::follow, Command::diff, Command::switchover, Command::mend}},
      {.name = "lock-timeout",
       .target = &options.lock_timeout,
       .commands = {Command::clone, Command::follow, Command::mend}},
      {.name = "data", .target = &options.data, .commands = {Command::diff}},
      {.name = "json", .target = &options.json, .commands = {Command::check, Command::diff, Command::switchover}},
      {.name = "live", .target = &options.live, .commands = {Command::diff}},
      {.name = "unreplicated", .target = &options.unreplicated, .commands = {Command::diff}},
      {.name = "ignore",
       .target = &options.ignore,
       .commands = {Command::check, Command::clone, Command::follow, Command::diff, Command::switchover,
                    Command::mend}},
      {.name = "no-wait", .target = &options.no_wait, .commands = {Command::diff}},
      {.name = "timeout",
       .target = &options.timeout,
       .commands = {Command::check, Command::switchover, Command::diff, Command::mend, Command::clean_up}},
      {.name = "no-compare-rows", .target = &options.no_compare_rows, .commands = {Command::switchover}},
      {.name = "reverse", .target = &options.reverse, .commands = {Command::switchover}},
      {.name = "carry-slots", .target = &options.carry_slots, .commands = {Command::check, Command::switchover}},
      {.name = "pause", .target = &options.pause, .commands = {Command::switchover}},
      {.name = "resume", .target = &options.resume, .commands = {Command::switchover}},
  };
  std::erase_if(all, [&](const OptionDefinition& definition) {
    return !definition.commands.empty() && !definition.commands.contains(options.command);
  });
  return all;
}

// Stores an option's value in whichever type of field the option has.
struct ValueStore {
  const OptionDefinition& definition;
  std::string value;

  void operator()(bool* flag) const { *flag = true; }
  void operator()(std::string* text) const { *text = value; }
  void operator()(std::optional<std::string>* text) const { *text = value; }
  void operator()(Strings* list) const { core::add_all(*list, {value}); }
  void operator()(int* number) const {
    const char* end = value.data() + value.size();
    const auto [stop, error] = std::from_chars(value.data(), end, *number);
    if (error != std::errc() || stop != end || *number < 1 || *number > definition.maximum) {
      misuse(definition.spelling() + " must be a number from 1 to " + std::to_string(definition.maximum));
    }
  }
};

// Reads the arguments that follow the command's name into the options' targets, and returns the names of those given.
// getopt_long prints nothing, because its own messages would repeat an argument that may hold a password.
std::set<std::string> read_arguments(Strings arguments, const std::vector<OptionDefinition>& definitions) {
  constexpr int kFirstCodeWithoutLetter = 256;
  std::string letters = "+:";
  std::vector<option> table;
  std::map<int, const OptionDefinition*> by_code;
  for (const OptionDefinition& definition : definitions) {
    const int code =
        definition.letter != 0 ? definition.letter : kFirstCodeWithoutLetter + static_cast<int>(table.size());
    table.push_back({.name = definition.name,
                     .has_arg = definition.takes_value() ? required_argument : no_argument,
                     .flag = nullptr,
                     .val = code});
    by_code[code] = &definition;
    if (definition.letter != 0) letters += definition.letter + std::string(definition.takes_value() ? ":" : "");
  }
  table.emplace_back();
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  const int count = static_cast<int>(arguments.size());
  std::set<std::string> given;
  optind = 0;  // Zero makes getopt_long forget an earlier command line.
  for (int code = 0; (code = getopt_long(count, pointers.data(), letters.c_str(), table.data(), nullptr)) != -1;) {
    if (code == ':') misuse(by_code.at(optopt)->spelling() + " needs a value");
    if (code == '?') {
      if (by_code.contains(optopt)) misuse(by_code.at(optopt)->spelling() + " takes no value");
      const std::string typed = optopt != 0 ? std::string{'-', static_cast<char>(optopt)} : arguments.at(optind - 1);
      misuse(arguments[0] + " has no option " + typed.substr(0, typed.find_first_of("= ")));
    }
    const OptionDefinition& definition = *by_code.at(code);
    std::visit(ValueStore{.definition = definition, .value = definition.takes_value() ? optarg : ""},
               definition.target);
    given.insert(definition.name);
  }
  if (optind < count) {
    misuse("argument " + std::to_string(optind + 1) +
           " is not an option; a connection string with spaces needs quotes");
  }
  return given;
}

Command command_named(const std::string& name) {
  if (name == "check") return Command::check;
  if (name == "clone") return Command::clone;
  if (name == "follow") return Command::follow;
  if (name == "switchover") return Command::switchover;
  if (name == "diff") return Command::diff;
  if (name == "mend") return Command::mend;
  if (name == "clean-up") return Command::clean_up;
  misuse(
      "the first argument must be \"check\", \"follow\", \"switchover\", \"mend\", \"clean-up\", \"clone\" or "
      "\"diff\"");
}

}  // namespace

CommandOptions parse_options(const Strings& arguments) {
  CommandOptions options;
  if (core::overlap(arguments, {"--help", "-?"})) return options;
  if (core::overlap(arguments, {"--version", "-V"})) {
    options.command = Command::version;
    return options;
  }
  options.command = command_named(arguments.empty() ? "" : arguments[0]);
  if (options.command == Command::check) options.timeout = kTimeoutOfCheck;
  const std::set<std::string> given = read_arguments(arguments, options_of_command(options));

  options.has_to = given.contains("to");
  if (options.command == Command::check && !given.contains("from")) misuse("check needs --from");
  if (options.command != Command::check && (!given.contains("from") || !options.has_to))
    misuse(arguments[0] + " needs --from and --to");
  options.follow = options.follow || options.command == Command::follow || !options.map_schemas.empty();
  if (options.follow && (options.create || options.all_databases))
    misuse("a follower goes with neither --create nor --all-databases");
  if (options.follow && !options.has_to) misuse("a check for a follower needs --to");
  // A follower chooses a name that the subscriber's other followers do not have.
  const bool is_about_clone =
      !options.follow && (options.command == Command::check || options.command == Command::clone);
  if (is_about_clone && !given.contains("subscription") && !options.publications.empty())
    options.subscription = options.publications.front();
  if (options.all_databases && options.command == Command::check) options.create = true;
  if (options.all_databases && options.command == Command::clone && !options.create)
    misuse("--all-databases goes with --create");
  if (options.writable && !options.create) misuse("--writable goes with --create, since no other clone is fenced");
  if (!options.pause.empty() && options.resume.empty()) misuse("--pause needs --resume, which lets the clients go on");
  if (options.live && options.no_wait) misuse("--live has to wait for the subscriber, so it excludes --no-wait");
  if (options.command == Command::clone || options.command == Command::follow) {
    if (options.publications.empty()) misuse(arguments[0] + " needs --publication");
    if ((options.subscription.empty() && (is_about_clone || given.contains("subscription"))) ||
        options.subscription.size() > 63) {
      misuse("the subscription's name must be 1 to 63 bytes long");
    }
  }
  return options;
}

}  // namespace ddlrepl::cli
