#include "cli/follow/relaxations.hpp"

#include "cli/unvalidated.hpp"

namespace ddlrepl::cli::follow {

std::vector<Relaxations::Pair> obstacles_to_access(Session& session, const std::string& table, bool as_owner) {
  return session.ask(R"(
    SELECT format(setting, oid::regclass, 'NO'), format(setting, oid::regclass, '')
    FROM pg_class, concat('ALTER TABLE ONLY %s %s FORCE ROW LEVEL SECURITY') setting
    WHERE oid = $1::oid AND relrowsecurity AND relforcerowsecurity AND ($2 OR row_security_active(oid))
    UNION ALL
    SELECT format('GRANT %s ON %s TO %s', privilege, oid::regclass, relowner::regrole),
           format('REVOKE %s ON %s FROM %s', privilege, oid::regclass, relowner::regrole)
    FROM pg_class, unnest('{SELECT, INSERT, UPDATE, DELETE, TRUNCATE}'::text[]) privilege
    WHERE oid = $1::oid AND NOT has_table_privilege(relowner, oid, privilege))",
                     {table, as_owner ? "true" : "false"});
}

void Relaxations::apply(const Pair& pair) {
  if (!applied_.insert(pair[0]).second) return;
  session_.queue(pair[0]);
  undoing_.push_back({pair[1]});
}

void Relaxations::open(const std::string& table) {
  for (const Pair& pair : obstacles_to_access(session_, table, true)) apply(pair);
}

void Relaxations::silence_triggers(const std::string& table) {
  for (const Pair& pair : session_.ask(std::string(R"(
         SELECT format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', tgrelid::regclass, tgname),
                format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', tgrelid::regclass,
                       CASE tgenabled WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END, tgname)
         FROM pg_trigger WHERE tgenabled IN ('A', 'R') AND NOT tgisinternal AND tgrelid IN )") +
                                           kPartitions,
                                       {table}))
    apply(pair);
}

void Relaxations::set_aside_checks(const std::string& table) {
  for (const std::string& member : session_.column(kPartitions, {table}))
    undoing_.push_back(drop_unvalidated_constraints(session_.direct(), member));
}

void Relaxations::restore() {
  for (; !undoing_.empty(); undoing_.pop_back())
    for (const std::string& sql : undoing_.back()) session_.queue(sql);
  applied_.clear();
}

}  // namespace ddlrepl::cli::follow
