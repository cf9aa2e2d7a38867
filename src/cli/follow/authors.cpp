#include "cli/follow/authors.hpp"

#include "cli/follow/sql_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

Strings lend(Session& session, const std::vector<ResultRow>& loans) {
  Strings repayments;
  for (const ResultRow& loan : loans) {
    session.queue("GRANT " + loan[0] + " TO " + loan[1]);
    repayments.push_back("REVOKE " + loan[0] + " FROM " + loan[1]);
  }
  return repayments;
}

}  // namespace

std::string may_act_as(int major) {
  return std::string("(pg_has_role(oid, 'USAGE') AND pg_has_role(oid, '") + (major >= 16 ? "SET" : "MEMBER") + "'))";
}

Strings lend_schemas(Session& session, const std::string& role, const Strings& schemas) {
  return lend(session, session.ask(R"(
    SELECT format('CREATE ON SCHEMA %I', nspname), quote_ident(rolname) FROM pg_namespace n, pg_roles r
    WHERE nspname = ANY ($2::name[]) AND nspname <> 'ddlrepl' AND rolname = $1 AND pg_has_role(nspowner, 'USAGE')
      AND NOT has_schema_privilege(r.oid, n.oid, 'CREATE'))",
                                   {role, array_of(schemas)}));
}

Strings lend_database(Session& session, const std::string& role, const std::string& privilege) {
  return lend(session, session.ask(R"(
    SELECT format('%s ON DATABASE %I', $2::text, current_database()), quote_ident(rolname) FROM pg_roles
    WHERE rolname = $1 AND NOT has_database_privilege(oid, current_database(), $2))",
                                   {role, privilege}));
}

Authors::Authors(Session& session) : session_(session), own_role_(session.value("SELECT current_user")) {}

void Authors::require(const std::string& role) {
  if (role == own_role_) return;
  const std::string may =
      session_.value("SELECT " + may_act_as(session_.major()) + " FROM pg_roles WHERE rolname = $1", {role});
  const std::string grant = "GRANT " + quoted_name(role) + " TO " + quoted_name(own_role_);
  const std::string mapping = ", or start the follower again with --map-role " + quoted_name(role) + "=ROLE.";
  if (may.empty())
    stop({.text = "role " + in_quotes(role) + " does not exist on this subscriber",
          .hint = "Create the role and run " + grant + mapping});
  if (may != "t")
    stop({.text = "the follower's role " + in_quotes(own_role_) + " cannot become role " + in_quotes(role),
          .hint = "Run " + grant + mapping});
}

void Authors::get_ready(const std::string& role) {
  if (functions_.contains(role)) return;
  require(role);
  const Function function{"pg_temp.ddlrepl_as_" + std::to_string(functions_.size()),
                          session_.value("SELECT oid FROM pg_roles WHERE rolname = $1", {role})};
  const Strings repayments = lend_database(session_, role, "TEMPORARY");
  session_.queue("CREATE FUNCTION " + function.name + R"((text) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER AS
    'DECLARE changed bigint; BEGIN EXECUTE $1; GET DIAGNOSTICS changed = ROW_COUNT; RETURN changed; END')");
  session_.queue("ALTER FUNCTION " + function.name + " OWNER TO " + quoted_name(role));
  for (const std::string& sql : repayments) session_.queue(sql);
  functions_.emplace(role, function);
}

// The role owns the function, so its code may have changed it.
std::string Authors::query_for(const std::string& role, const std::string& sql) {
  get_ready(role);
  const Function& function = functions_.at(role);
  return "SELECT " + function.name + '(' + quoted_string(sql) +
         "::pg_catalog.text) FROM pg_catalog.pg_proc WHERE oid OPERATOR(pg_catalog.=) '" + function.name +
         "(pg_catalog.text)'::pg_catalog.regprocedure::pg_catalog.oid AND prosecdef AND proowner "
         "OPERATOR(pg_catalog.=) '" +
         function.owner + "'";
}

long long Authors::run(const std::string& role, const std::string& sql) {
  const std::string query = query_for(role, sql);
  const std::string count = session_.direct().value(query);
  if (count.empty())
    stop({.text = "code of role " + in_quotes(role) + " has changed the function in which the follower runs it",
          .hint = "Find that code on the publisher."});
  return std::stoll(count);
}

void Authors::run_plainly(const std::string& role, const std::string& sql) {
  session_.queue("SET ROLE " + quoted_name(role));
  session_.queue(sql);
  session_.queue("RESET ROLE");
  session_.settle();
}

void Authors::forget() {
  for (const auto& [role, function] : functions_) session_.queue("DROP FUNCTION " + function.name + "(text)");
  functions_.clear();
}

}  // namespace ddlrepl::cli::follow
