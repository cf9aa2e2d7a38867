#include "subscription/unreliable_columns.hpp"

#include "catalog/definition.hpp"
#include "catalog/dependents.hpp"
#include "catalog/function_bodies.hpp"
#include "core/locale_sample.hpp"
#include "dialect/dialect.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/columns.hpp"
#include "pg/compat_settings.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"
#include "subscription/generated_columns.hpp"
#include "subscription/setting_probe.hpp"
#include "subscription/version_changes.hpp"

extern "C" {
#include "utils/formatting.h"
#include "utils/ruleutils.h"
}

namespace ddlrepl::subscription {
namespace {

bool trusts_generated_columns = false;

// An extension's author is taken at their word.
bool is_users_own(Oid function) {
  return function >= FirstNormalObjectId && !OidIsValid(PG(getExtensionOfObject(ProcedureRelationId, function)));
}

std::string describe(Oid function) { return "function " + pg::function_name(function).text(); }

// What a stable function makes of its arguments may depend on settings, which a probe finds.
bool reads_state(Oid function) {
  const auto* form = pg::cached<Form_pg_proc>(PROCOID, function);
  return !is_users_own(function) && form->prorettype != VOIDOID &&
         (form->provolatile == PROVOLATILE_VOLATILE ||
          (form->provolatile == PROVOLATILE_STABLE && form->pronargs == 0));
}

std::string lower_case(const std::string& text) { return PG(asc_tolower(text.data(), text.size())); }

// The names in its SET clauses, in lower case.
std::set<std::string> settings_fixed_by(Oid function) {
  std::set<std::string> names;
  if (const pg::Field all = pg::cached_row(PROCOID, ObjectIdGetDatum(function)).value().field(Anum_pg_proc_proconfig))
    for (const std::string& one : pg::names_in_array(*all)) names.insert(lower_case(one.substr(0, one.find('='))));
  return names;
}

// Empty if the body mentions none.
std::string state_read_by(const catalog::FunctionBody& body) {
  if (!body.relations.empty()) return "reads " + pg::quoted(pg::name_of(*body.relations.begin()).text());
  if (body.words.empty() && PG(func_volatile(body.function)) != PROVOLATILE_IMMUTABLE) return "is not immutable";
  if (body.words.contains("execute")) return "runs statements that it puts together";
  for (const char* word : {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
                           "session_user", "system_user", "current_catalog", "current_schema"})
    if (body.words.contains(word)) return std::string("uses ") + word;
  const std::set<std::string> fixed = settings_fixed_by(body.function);
  const auto is_fixed = [&](const std::string& name) { return fixed.contains(lower_case(name)); };
  if (body.calls.contains("current_setting") && std::ranges::none_of(body.constants, is_fixed))
    return "calls current_setting";
  for (const std::string& name : body.calls)
    if (const std::set<Oid> functions = catalog::functions_named(name);
        !functions.empty() && std::ranges::all_of(functions, reads_state))
      return "calls " + name;
  return "";
}

// Those of its arguments and its result, with all that they hold.
std::set<Oid> types_handled_by(Oid function) {
  Oid* arguments = nullptr;
  int count = 0;
  std::set<Oid> types{PG(get_func_signature(function, &arguments, &count))};
  for (int i = 0; i < count; i++)
    for (const pg::TypeUse& use : pg::types_within({arguments[i]})) types.insert(use.type);
  return types;
}

// No setting changes how these are read or printed.
bool is_exact_number(Oid type) {
  return type == BOOLOID || type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

std::string doubt_about_call(const Node* call, Oid function, Oid owner) {
  bool mentions_time = false;
  for (const catalog::FunctionBody& body : catalog::bodies_reached_by(function)) {
    if (!is_users_own(body.function)) continue;
    if (const std::string state = state_read_by(body); !state.empty()) return describe(body.function) + ' ' + state;
    for (const char* word : {"date", "timestamp", "timestamptz", "timetz", "to_timestamp"})
      mentions_time |= body.words.contains(word);
  }
  const bool can_be_probed = IsA(call, FuncExpr) || IsA(call, OpExpr);
  const std::set<Oid> types = types_handled_by(function);
  if (!can_be_probed || (!mentions_time && std::ranges::all_of(types, is_exact_number))) return "";
  const Probe probe = probe_settings(call, owner);
  if (!probe.goes_by.empty()) return describe(function) + " goes by " + probe.goes_by;
  if (!probe.got_value && (mentions_time || types.contains(TIMESTAMPTZOID)) &&
      !settings_fixed_by(function).contains("timezone"))
    return describe(function) + " may go by the setting TimeZone";
  return "";
}

bool names_its_caller(const catalog::FunctionBody& body) {
  return !pg::cached<Form_pg_proc>(PROCOID, body.function)->prosecdef &&
         (body.words.contains("current_user") || body.words.contains("current_role") || body.words.contains("user"));
}

bool shows_its_writer(const GeneratedColumn& column) {
  for (Node* node : nodes_within(column.expression))
    for (Oid function : functions_called_by(node))
      if (is_users_own(function) && std::ranges::any_of(catalog::bodies_reached_by(function), names_its_caller))
        return true;
  return false;
}

// A subscriber stores each row as the table's owner.
bool has_other_writers(Oid table) {
  for (Oid member : pg::with_ancestors(table))
    if (!pg::query(R"(
           SELECT FROM pg_class c JOIN pg_attribute ON attrelid = c.oid, unnest(relacl || attacl) item, aclexplode(ARRAY[item])
           WHERE c.oid = $1::oid AND grantee <> relowner AND privilege_type IN ('INSERT', 'UPDATE') LIMIT 1)",
                   {std::to_string(member)})
             .empty())
      return true;
  return false;
}

// A clause for a message. It is empty if the column is reliable.
std::string doubt_about(const GeneratedColumn& column, Oid table, const OtherMajor& other_major) {
  for (Node* node : nodes_within(column.expression))
    for (Oid function : functions_called_by(node))
      if (is_users_own(function))
        if (std::string doubt = doubt_about_call(node, function, pg::cached<Form_pg_class>(RELOID, table)->relowner);
            !doubt.empty())
          return doubt;
  if (shows_its_writer(column) && has_other_writers(table)) return core::kShowsItsWriter;
  return change_between_versions(column.expression, other_major);
}

// The numbers of the columns may differ, so the expressions are compared as text.
bool is_known_from_parent(const GeneratedColumn& column, Oid table, const std::function<bool(Oid)>& is_known) {
  const std::string name = PG(get_attname(table, column.number, false));
  const auto print = [](const GeneratedColumn& one, Oid of) {
    return pg::str(PG(deparse_expression(one.expression, deparse_context_for("t", of), false, false)));
  };
  for (Oid parent : catalog::parents_of(table)) {
    if (!is_known(parent)) continue;
    for (const GeneratedColumn& above : generated_columns_of(parent))
      if (above.number == PG(get_attnum(parent, name.c_str())) && print(above, parent) == print(column, table))
        return true;
  }
  return false;
}

}  // namespace

void define_trust_in_generated_columns() {
  pg::compat::define_setting(DefineCustomBoolVariable, "ddlrepl.trust_generated_columns",
                             "Accepts generated columns whose values do not follow from the row alone.", nullptr,
                             &trusts_generated_columns, false, PGC_SUSET, 0, nullptr, nullptr, nullptr);
}

bool has_column_that_shows_its_writer(Oid table) {
  return std::ranges::any_of(generated_columns_of(table), shows_its_writer);
}

std::optional<pg::Message> find_unreliable_column(const std::vector<Oid>& tables, const LazyPublisher& publisher,
                                                  Inherited inherited) {
  if (trusts_generated_columns || dialect::current().computes_columns_alike()) return std::nullopt;
  const auto publishers_major = [&] {
    return std::stoi(publisher().query("SELECT pg_catalog.current_setting('server_version')", 1).at(0).at(0));
  };
  std::set<Oid> members;
  for (Oid table : tables) std::ranges::copy(pg::with_descendants(table), std::inserter(members, members.end()));
  const auto is_known = [&](Oid parent) { return inherited == Inherited::are_known || members.contains(parent); };
  for (Oid table : members)
    for (const GeneratedColumn& column : generated_columns_of(table)) {
      if (is_known_from_parent(column, table, is_known)) continue;
      if (const std::string doubt = doubt_about(column, table, publishers_major); !doubt.empty())
        return pg::Message{
            .sqlstate = ERRCODE_INVALID_OBJECT_DEFINITION,
            .text = "this subscriber could compute other values than the publisher for " + column.description,
            .hint = core::kCureForUnreliableColumn,
            .detail = "The column is generated, and " + doubt + '.'};
    }
  return std::nullopt;
}

// It calls the table's functions, and so tells nothing to one who may read none of its columns.
SQL_FUNCTION(ddlrepl_unreliable_columns) {
  const Oid table = PG_GETARG_OID(0);
  pg::Rows found;
  if (pg::is_table(table) && !dialect::current().computes_columns_alike() &&
      (PG(pg_class_aclcheck(table, GetUserId(), ACL_SELECT)) == ACLCHECK_OK ||
       PG(pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ANY)) == ACLCHECK_OK)) {
    for (const GeneratedColumn& column : generated_columns_of(table))
      if (const std::string doubt = doubt_about(column, table, [&] { return PG_GETARG_INT32(1); }); !doubt.empty())
        found.push_back({PG(get_attname(table, column.number, false)), doubt});
  }
  return pg::result_rows(fcinfo, found);
}

}  // namespace ddlrepl::subscription
