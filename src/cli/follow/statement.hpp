// One statement on its way to being run, and the changes to its text that it needs on this subscriber.
#pragma once

#include "cli/follow/statement_settings.hpp"
#include "cli/follow/workplace.hpp"

namespace ddlrepl::cli::follow {

struct Statement {
  Workplace& place;
  StatementSettings& settings;
  const core::Event& event;  // with this subscriber's names, as the words have them
  core::Language language;
  SqlWords words;
  bool is_approved = false;

  std::vector<core::Edit> edits{};
  bool is_left_out = false;
  Strings afterwards{};  // They run in the same way as the statement.

  const core::SchemaChange* change() const { return event.context.as<core::SchemaChange>(); }
  std::string find_relation(const std::string& name) const { return settings.find_relation(event, language, name); }
};

// In fills.cpp. A new column's default is not evaluated here: the rows get the value that the publisher's got.
void use_publishers_values(Statement& statement, bool as_sent);

// In adaptations.cpp. All else that the statement would do differently here, or could not do in a transaction.
void adapt(Statement& statement);

// In suspension.cpp. What an ENABLE ALWAYS trigger does on the publisher arrives as rows, so it must not fire here too.
// It becomes an ordinary trigger, and is listed until a switchover. `find_relation` gives a name's OID.
void suspend_triggers(Session& target, const SqlWords& words, std::vector<core::Edit>& edits,
                      const std::function<std::string(const std::string&)>& find_relation);

// In clock.cpp. The server reads 'now' and 'today' by its own clock, so they become the publisher's time. Call it under
// the statement's settings.
std::string with_publishers_clock(Workplace& place, const core::Event& event, const std::string& author,
                                  const std::string& sql);

}  // namespace ddlrepl::cli::follow
