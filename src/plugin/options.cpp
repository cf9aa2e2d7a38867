#include "plugin/options.hpp"

namespace ddlrepl::plugin {
namespace {

constexpr std::pair<std::string_view, bool Options::*> kFlags[] = {
    {"include-xids", &Options::include_xids},
    {"include-timestamp", &Options::include_timestamp},
    {"include-lsn", &Options::include_lsn},
    {"partition-root", &Options::partition_root},
    {"skip-empty-xacts", &Options::skip_empty_xacts},
    {"only-local", &Options::only_local},
    {"numeric-data-types-as-string", &Options::numbers_as_strings},
};

std::string value_of(const DefElem* option) { return option->arg == nullptr ? "" : strVal(option->arg); }

[[noreturn]] void reject(const DefElem* option, const std::string& hint) {
  pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
            .text = "invalid value " + pg::quoted(value_of(option)) + " for option " + pg::quoted(option->defname),
            .hint = hint});
}

bool flag(const DefElem* option) {
  bool result = true;
  if (option->arg != nullptr && !parse_bool(strVal(option->arg), &result)) reject(option, "Use true or false.");
  return result;
}

core::TablePatterns tables(const DefElem* option) {
  auto list = core::TablePatterns::parse(value_of(option));
  if (!list) reject(option, "List tables as schema.table, separated by commas.  Either name may be *.");
  return *list;
}

void apply(Options& options, const DefElem* option) {
  const std::string name = option->defname;
  const std::string value = value_of(option);
  std::string flags;
  for (const auto& [flag_name, member] : kFlags) {
    if (name == flag_name) {
      options.*member = flag(option);
      return;
    }
    flags.append(flag_name).append(", ");
  }
  if (name == "ddl") {
    if (value != "include" && value != "only" && value != "skip") reject(option, "Use include, only or skip.");
    options.statements = value != "skip";
    options.rows = value != "only";
  } else if (name == "add-tables") {
    options.add_tables = tables(option);
  } else if (name == "filter-tables") {
    options.filter_tables = tables(option);
  } else if (name == "format-version") {
    if (value != "2") reject(option, "The only format is 2.");
  } else {
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = "output plugin \"ddlrepl\" has no option " + pg::quoted(name),
              .hint = "The options are ddl, " + flags + "add-tables, filter-tables and format-version."});
  }
}

}  // namespace

bool Options::wants(const std::string& schema, const std::string& table) const {
  return (!add_tables || add_tables->contains(schema, table)) &&
         !(filter_tables && filter_tables->contains(schema, table));
}

Options parse_options(const List* given) {
  Options options;
  for (const DefElem* option : pg::items<DefElem>(given)) apply(options, option);
  return options;
}

}  // namespace ddlrepl::plugin
