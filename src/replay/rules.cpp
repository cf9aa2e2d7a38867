#include "replay/rules.hpp"

#include "dialect/dialect.hpp"
#include "pg/compat_rows.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "replay/generated_values.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_subscription.h"
#include "parser/parser.h"
#include "tcop/cmdtag.h"
}

namespace ddlrepl::replay {
namespace {

enum Column { kId = 1, kAction, kTag, kObject, kSubscription };

core::ObjectPattern pattern_of(const std::string& text) {
  const auto pattern = core::ObjectPattern::parse(text);
  if (!pattern)
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = "invalid pattern " + pg::quoted(text) + " for the object of a rule",
              .hint = "Write one name, or schema.name, without arguments.  * stands for any text."});
  return *pattern;
}

// Those of the statements that can arrive as events.
core::Strings valid_tags() {
  core::Strings tags;
  for (int number = CMDTAG_UNKNOWN + 1; number <= CMDTAG_VACUUM; number++) {
    const auto tag = static_cast<CommandTag>(number);
    const std::string name = GetCommandTagName(tag);
    const bool sent = command_tag_event_trigger_ok(tag) || name.ends_with(" EVENT TRIGGER") ||
                      name.ends_with(" ROLE") || name == "REASSIGN OWNED";
    const bool local = name.ends_with(" PUBLICATION") || name.ends_with(" SUBSCRIPTION") ||
                       name.ends_with(" USER MAPPING") || name.ends_with(" LARGE OBJECT") || name == "LOGIN" ||
                       name == "REINDEX";
    if (sent && !local) tags.push_back(name);
  }
  core::add_all(tags, dialect::current().own_command_tags());
  return tags;
}

std::string one_of(const core::Strings& valid, const std::string& given, const char* what) {
  const auto found = std::ranges::find(valid, core::normal_words(given), core::normal_words);
  if (found == valid.end())
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = std::string("unknown ") + what + ' ' + pg::quoted(given),
              .hint = "The valid ones are " + core::join(valid, ", ") + '.'});
  return *found;
}

std::string subscription_named(const std::string& given) {
  if (given.size() < NAMEDATALEN && OidIsValid(PG(get_subscription_oid(given.c_str(), true)))) return given;
  const core::Strings names = pg::split_identifiers(given);
  if (names.size() != 1 || !OidIsValid(PG(get_subscription_oid(names[0].c_str(), true))))
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = "subscription " + pg::quoted(given) + " does not exist",
              .hint = "Leave it out to make a rule for all subscriptions."});
  return names[0];
}

// A table that gets no rows now may get them later, from a new partition or after SET LOGGED.
bool is_in_table_here(const core::Object& object) {
  return pg::is_table(pg::find_relation({object.schema, object.table}));
}

bool is_table_here(const core::Object& object) { return object.type == "table" && is_in_table_here(object); }

bool is_type_here(const core::Object& object) {
  const std::string name = core::own_name(object);
  const Oid schema =
      object.type.ends_with("type") && name.size() < NAMEDATALEN ? pg::find_schema(object.schema) : InvalidOid;
  return OidIsValid(schema) &&
         PG(SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name.c_str()), ObjectIdGetDatum(schema)));
}

// A subscriber computes a generated column itself.
bool changes_generated_column(const Node* tree) {
  const auto* alter = AS(AlterTableStmt, tree);
  return alter != nullptr &&
         std::ranges::any_of(pg::items<AlterTableCmd>(alter->cmds), [](const AlterTableCmd* command) {
           return command->subtype == AT_DropExpression || pg::compat::sets_expression(command);
         });
}

std::vector<core::Rule> read_rules(const pg::OpenRelation& table, const std::string& subscription) {
  std::vector<core::Rule> rules;
  pg::Scan scan(table);
  while (HeapTuple row = scan.next()) {
    if (const pg::Field only = table.field(row, kSubscription); only && pg::text_of(*only) != subscription) continue;
    core::Rule& rule = rules.emplace_back();
    rule.id = DatumGetInt64(table.field(row, kId).value());
    rule.skips = pg::text_of(table.field(row, kAction).value()) == "skip";
    if (const pg::Field tag = table.field(row, kTag)) rule.command_tag = pg::text_of(*tag);
    if (const pg::Field object = table.field(row, kObject)) rule.object = pattern_of(pg::text_of(*object));
  }
  std::ranges::sort(rules, {}, &core::Rule::id);
  return rules;
}

// The table from which the remembered rules were read. Its guard trigger invalidates it at each change.
Oid remembered_table = InvalidOid;

void forget_rules(Oid relation) {
  if (!OidIsValid(relation) || relation == remembered_table) remembered_table = InvalidOid;
}

}  // namespace

std::span<const core::Rule> rules_for(const std::string& subscription) {
  static std::optional<std::vector<core::Rule>> rules;
  pg::on_catalog_change(forget_rules);
  const Oid oid = store::own_relation("rules");
  const pg::OpenRelation table(oid, AccessShareLock);
  if (std::exchange(remembered_table, oid) != oid) rules.reset();
  if (!rules) rules = read_rules(table, subscription);
  return *rules;
}

Node* parse_statement(const core::Event& event) {
  if (event.dialect != core::Dialect::postgres) return nullptr;
  const auto setting = event.context.settings.find("standard_conforming_strings");
  const pg::Swap<bool> strings(standard_conforming_strings,
                               setting == event.context.settings.end() || setting->second == "on");
  try {
    const auto statements = pg::parse(event.ddl_text);
    return statements.size() == 1 ? statements[0]->stmt : nullptr;
  } catch (const pg::Error& error) {
    if (ERRCODE_TO_CATEGORY(error.data().sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION) throw;
    return nullptr;
  }
}

// Rows find their table and their columns by name, and a value is read by the labels or the fields of its type. A
// column that the publisher has dropped may stay, though.
bool reshapes_followed_table(const core::Event& event) {
  if (dialect::current().may_rename_tables(event)) return true;
  if (event.command_tag.ends_with(" FUNCTION") || event.command_tag.starts_with("ALTER TEXT SEARCH") ||
      event.command_tag == "ALTER ROUTINE") {
    const Node* tree = parse_statement(event);
    return tree != nullptr && may_change_generated_values(tree);
  }
  const auto& objects = event.context.objects();
  const bool is_plain = event.command_tag == "ALTER SCHEMA" ||
                        (event.command_tag == "ALTER TABLE" && std::ranges::any_of(objects, is_in_table_here));
  // ALTER INDEX renames a table too, for example.
  if (!is_plain && (!event.command_tag.starts_with("ALTER ") ||
                    (std::ranges::none_of(objects, is_table_here) && std::ranges::none_of(objects, is_type_here))))
    return false;
  const Node* tree = parse_statement(event);
  if (tree == nullptr) return is_plain;
  if (const auto* rename = AS(RenameStmt, tree))
    return rename->renameType != OBJECT_TABCONSTRAINT && rename->renameType != OBJECT_DOMCONSTRAINT &&
           rename->renameType != OBJECT_TRIGGER && rename->renameType != OBJECT_POLICY &&
           rename->renameType != OBJECT_RULE;
  if (const auto* labels = AS(AlterEnumStmt, tree)) return labels->oldVal != nullptr;
  if (const auto* alter = AS(AlterTableStmt, tree); alter != nullptr && alter->objtype == OBJECT_TYPE) return true;
  return IsA(tree, AlterObjectSchemaStmt) || pg::has_subcommand(tree, {AT_AddColumn, AT_AlterColumnType}) ||
         changes_generated_column(tree);
}

void stop_for_rule(const core::Event& event, const core::Verdict& verdict) {
  using Kind = core::Verdict::Kind;
  const std::string rule = "rule " + std::to_string(verdict.rule);
  pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .text = verdict.kind == Kind::stop ? rule + " stops replay before " + event.summary()
                    : verdict.kind == Kind::stop_for_part
                        ? rule + " would skip only some of the objects of " + event.summary()
                        : rule + " cannot skip " + event.summary() + ", because rows would be lost or misread",
            .hint = "To let the statement run, call ddlrepl.approve(" + std::to_string(event.id) +
                    "), or drop the rule with ddlrepl.drop_rule(" + std::to_string(verdict.rule) + ")."});
}

SQL_FUNCTION(ddlrepl_add_rule) {
  store::require_superuser("add_rule");
  const auto argument = [&](int number) {
    return PG_ARGISNULL(number) ? pg::Value() : pg::text_of(PG_GETARG_DATUM(number));
  };
  const std::string action = one_of({"skip", "stop"}, argument(0).value_or(""), "action");
  pg::Value tag = argument(1);
  const pg::Value object = argument(2);
  pg::Value subscription = argument(3);
  if (tag) tag = one_of(valid_tags(), *tag, "command tag");
  if (object) pattern_of(*object);
  if (subscription) subscription = subscription_named(*subscription);
  const std::string caller = pg::role_name(GetUserId());
  const store::OwnTablesAccess access;
  PG_RETURN_INT64(
      std::stoll(pg::query_column("INSERT INTO ddlrepl.rules VALUES (DEFAULT, $1, $2, $3, $4, $5, now()) RETURNING id",
                                  {action, tag, object, subscription, caller})
                     .at(0)));
}

SQL_FUNCTION(ddlrepl_drop_rule) {
  store::require_superuser("drop_rule");
  const pg::Value id = PG_ARGISNULL(0) ? pg::Value() : std::to_string(PG_GETARG_INT64(0));
  const store::OwnTablesAccess access;
  if (pg::query("DELETE FROM ddlrepl.rules WHERE id = $1::bigint RETURNING id", {id}).empty())
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = "rule " + id.value_or("null") + " does not exist",
              .hint = "Take its id from ddlrepl.rules."});
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::replay
