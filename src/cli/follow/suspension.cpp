#include "cli/follow/statement.hpp"

namespace ddlrepl::cli::follow {

void suspend_triggers(Session& target, const SqlWords& words, std::vector<core::Edit>& edits,
                      const std::function<std::string(const std::string&)>& find_relation) {
  if (const std::size_t rename = words.find("rename to"); words.are(0, "alter trigger") && rename < words.size())
    target.tell("UPDATE ddlrepl.suspended_triggers SET name = $3 WHERE relation = nullif($1, '')::oid AND name = $2",
                {find_relation(words.written(WordRange{4, rename})), words.name(2), words.name(rename + 2)});
  const AlterTable alter(words);
  for (const WordRange& subcommand : alter.subcommands) {
    const std::size_t name = subcommand.end - 1;
    if (!words.is_any(subcommand.first, "enable disable") || !words.are(name - 1, "trigger")) continue;
    const std::string table = find_relation(alter.table);
    if (table.empty()) continue;
    target.tell("DELETE FROM ddlrepl.suspended_triggers WHERE relation = $1::oid AND (name = $2 OR $3)",
                {table, words.name(name), words.is_any(name, "all user") ? "true" : "false"});
    if (!words.are(subcommand.first + 1, "always")) continue;
    edits.push_back({words.span(subcommand.first + 1), ""});
    target.tell("INSERT INTO ddlrepl.suspended_triggers VALUES ($1::oid, $2)", {table, words.name(name)});
  }
}

}  // namespace ddlrepl::cli::follow
