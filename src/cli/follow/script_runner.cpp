#include "cli/follow/script_runner.hpp"

#include "cli/follow/statement.hpp"
#include "core/object_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

constexpr int kStatementsPerTransaction = 50;

// The session has its own timeouts, encoding and search path.
bool is_for_the_session(const SqlWords& words) {
  return words.are(0, "select pg_catalog . set_config") ||
         (words.are(0, "set") && (words.name(1).ends_with("_timeout") || words.are(1, "client_encoding")));
}

// Only a superuser may change the session's user, which pg_restore does to grant as another role.
std::string without_superuser(const SqlWords& words) {
  if (words.are(0, "reset session authorization")) return "RESET ROLE";
  if (words.are(0, "set session authorization")) return "SET ROLE " + std::string(words.written(3));
  if (words.are(0, "create schema") && !words.are(2, "if"))
    return core::edited(words.text(), {{words.after(1), " IF NOT EXISTS"}});
  return words.text();
}

}  // namespace

Strings statements_of(const std::string& script, const Renamer& names) {
  const bool conforms = script.find("\nSET standard_conforming_strings = off;") == std::string::npos;
  Strings statements;
  for (const std::string& sql : split_statements(script, conforms))
    if (const SqlWords words(sql, conforms); !is_for_the_session(words))
      statements.push_back(names.statement(SqlWords(without_superuser(words), conforms)));
  return statements;
}

void ScriptRunner::run(const std::string& script) {
  for (const std::string& sql : statements_of(script, place_.names)) {
    if (!new_objects_) {
      place_.target.queue("BEGIN");
      new_objects_.emplace(place_.target);
    }
    run_statement(SqlWords(sql));
    if (++statements_ >= kStatementsPerTransaction && !has_other_role_) commit();
  }
  commit();
}

void ScriptRunner::run_statement(const SqlWords& words) {
  Session& target = place_.target;
  if (words.are(1, "role")) has_other_role_ = words.are(0, "set");
  Strings repayments;
  if (const std::size_t owner = words.size() - 1; words.are(0, "alter") && words.are(owner - 2, "owner to")) {
    place_.authors.require(words.name(owner));
    repayments = lend_schemas(target, words.name(owner), {words.name(words.find(".") - 1)});
  }
  std::vector<core::Edit> edits;
  suspend_triggers(target, words, edits,
                   [&](const std::string& name) { return target.value("SELECT to_regclass($1)::oid", {name}); });
  constexpr std::size_t kShownLength = 200;
  const Problem context{.text = "", .detail = "The statement was: " + words.text().substr(0, kShownLength)};
  target.queue(core::edited(words.text(), edits), {.otherwise = std::make_shared<Problem>(context)});
  for (const std::string& sql : repayments) target.queue(sql);
}

void ScriptRunner::commit() {
  if (!new_objects_) return;
  Strings parameters = as_parameters(new_objects_->list());
  parameters.push_back(place_.follower.id);
  place_.target.tell("INSERT INTO ddlrepl.copied_objects SELECT $3, * FROM unnest($1::oid[], $2::oid[])", parameters);
  place_.target.direct().query("COMMIT");
  new_objects_.reset();
  statements_ = 0;
}

// A schema may hold more by now, so it goes only if it is empty.
void drop_copied_objects(Workplace& place) {
  Session& target = place.target;
  for (const ResultRow& row : target.ask(R"(
         SELECT classid, objid FROM ddlrepl.copied_objects o WHERE follower = $1 AND NOT EXISTS (
           SELECT FROM pg_depend d WHERE (d.classid, d.objid, objsubid) = (o.classid, o.objid, 0)
             AND (deptype = 'i' OR deptype = 'a' AND classid <> 'pg_class'::regclass) AND refobjid <> objid)
         ORDER BY objid DESC)",
                                         {place.follower.id})) {
    for (const LocalObject& local : describe_objects(target, {{row[0], row[1]}})) {
      const bool is_schema = local.object.type == "schema";
      if (is_schema &&
          !target.ask("SELECT FROM pg_depend WHERE (refclassid, refobjid) = ($1, $2) LIMIT 1", row).empty())
        continue;
      if (!local.object.type.ends_with("index"))
        target.direct().query("DROP " + core::keywords_for(local.object.type) + ' ' + local.object.identity +
                              " CASCADE");
    }
  }
  target.ask("DELETE FROM ddlrepl.copied_objects WHERE follower = $1", {place.follower.id});
}

}  // namespace ddlrepl::cli::follow
