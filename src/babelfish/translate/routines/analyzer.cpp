#include "babelfish/translate/routines/analyzer.hpp"

#include "babelfish/engine.hpp"
#include "babelfish/server.hpp"
#include "babelfish/settings.hpp"
#include "babelfish/translate/in_tsql.hpp"
#include "babelfish/translate/translator.hpp"
#include "pg/analysis.hpp"
#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
}

namespace ddlrepl::translate::routines {
namespace {

constexpr const char* kSchemas = R"(
  SELECT d.name, orig_name::text, nspname FROM sys.babelfish_namespace_ext JOIN sys.babelfish_sysdatabases d USING (dbid))";

const Analyzer* at_work = nullptr;

Oid look_up_relation(const char* name, Oid schema) {
  const Oid own = pg::entry([&] { return at_work->relation_named(name); });
  return OidIsValid(own) ? own : get_relname_relid(name, schema);
}

Node* look_up_variable(ParseState*, ColumnRef* reference) {
  return pg::entry([&]() -> Node* {
    auto* field = static_cast<Node*>(linitial(reference->fields));
    if (list_length(reference->fields) != 1 || !IsA(field, String) || strVal(field)[0] != '@') return nullptr;
    const std::string name = in_lower_case(strVal(field));
    for (const auto& [number, variable] : at_work->compiled().variables)
      if (variable.name == name && OidIsValid(variable.type))
        return node_of(make_parameter(number + 1, variable.type, variable.modifier));
    return nullptr;
  });
}

bool map_all_names(Node* node, void*) {
  if (node == nullptr) return false;
  pg::entry([&] { at_work->map_names(node); });
  return pg::compat::walk_raw(node, map_all_names, nullptr);
}

struct RelationNames {
  std::vector<const RangeVar*> used{};
  core::Strings defined{};  // by the statement itself
};

bool collect_relations(Node* node, void* context) {
  if (node == nullptr || IsA(node, IntoClause)) return false;
  pg::entry([&] {
    auto* names = static_cast<RelationNames*>(context);
    const auto* relation = AS(RangeVar, node);
    if (relation != nullptr) names->used.push_back(relation);
    if (const auto* alias = relation != nullptr ? relation->alias : AS(Alias, node))
      names->defined.push_back(in_lower_case(alias->aliasname));
    if (const auto* named = AS(CommonTableExpr, node)) names->defined.push_back(in_lower_case(named->ctename));
  });
  return pg::compat::walk_raw(node, collect_relations, context);
}

// The parts of a statement that the server's walker knows how to enter.
std::vector<Node*> parts_with_names(Node* statement) {
  if (const auto* call = AS(CallStmt, statement)) return {node_of(call->funccall)};
  if (const auto* truncate = AS(TruncateStmt, statement)) return {node_of(truncate->relations)};
  if (const auto* create = AS(CreateStmt, statement)) {
    std::vector<Node*> columns = pg::items<Node>(create->tableElts);
    std::erase_if(columns, [](const Node* element) { return !IsA(element, ColumnDef); });
    return columns;
  }
  if (IsA(statement, SelectStmt) || IsA(statement, InsertStmt) || IsA(statement, UpdateStmt) ||
      IsA(statement, DeleteStmt))
    return {statement};
  return {};
}

Node* only_value_of(const Query* select) {
  if (select->commandType != CMD_SELECT || select->rtable != NIL || select->hasAggs || select->hasWindowFuncs ||
      select->hasTargetSRFs || select->jointree->quals != nullptr || list_length(select->targetList) != 1)
    give_up("this form of expression");
  return node_of(AS(TargetEntry, linitial(select->targetList))->expr);
}

}  // namespace

Param* make_parameter(int id, Oid type, int32 modifier) {
  return pg::guarded([&] {
    Param* parameter = makeNode(Param);
    parameter->paramkind = PARAM_EXTERN;
    parameter->paramid = id;
    parameter->paramtype = type;
    parameter->paramtypmod = modifier;
    parameter->paramcollid = get_typcollation(type);
    parameter->location = -1;
    return parameter;
  });
}

Analyzer::Analyzer(const Source& source) : source_(source) {
  babelfish::engine::require_exports();
  for (const core::Strings& row : pg::query(kSchemas)) schemas_[{row[0], in_lower_case(row[1])}] = row[2];
  // Babelfish has accepted the routine once, perhaps in a session that let more through than this one does.
  const babelfish::OpenEscapeHatches hatches;
  in_tsql([&] { compiled_ = compile(source); });
}

void Analyzer::in_tsql(const std::function<void()>& body) const {
  pg::Settings settings;
  settings.force("search_path", pg::identifier_list({source_.name.schema, schemas_.at({source_.database, "dbo"}), "sys",
                                                     "pg_catalog"}) +
                                    ", pg_temp");
  const pg::Swap<bool> quoting(babelfish::quotes_identifiers(), source_.quoted_identifier);
  const InTsql dialect;
  // Reading a constant can run the checks of a user's domain.
  const pg::Role owner(source_.owner, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  const pg::Swap<const Analyzer*> this_one(at_work, this);
  const pg::Swap<babelfish::engine::LookUpRelation> own_tables(*babelfish::engine::look_up_relation_hook,
                                                               look_up_relation);
  body();
}

Oid Analyzer::relation_named(const std::string& name) const {
  const auto found = relations_.find(in_lower_case(name));
  return found == relations_.end() ? InvalidOid : found->second;
}

// `other_parts` is the number of names that follow the schema's.
void Analyzer::map_schema(List*& names, int other_parts) const {
  const int qualifiers = list_length(names) - other_parts;
  if (qualifiers != 1 && qualifiers != 2) return;
  const std::string database = qualifiers == 2 ? in_lower_case(strVal(linitial(names))) : source_.database;
  const auto found = schemas_.find({database, in_lower_case(strVal(list_nth(names, qualifiers - 1)))});
  if (found == schemas_.end()) return;
  names = PG(lcons(makeString(pstrdup(found->second.c_str())), list_copy_tail(names, qualifiers)));
}

void Analyzer::map_names(Node* node) const {
  if (auto* call = AS(FuncCall, node)) map_schema(call->funcname, 1);
  if (auto* type = AS(TypeName, node)) map_schema(type->names, 1);
  if (auto* column = AS(ColumnRef, node)) map_schema(column->fields, 2);
  auto* relation = AS(RangeVar, node);
  if (relation == nullptr) return;
  relation->relpersistence = RELPERSISTENCE_PERMANENT;  // A #table would be looked for only among the session's own.
  if (relation->schemaname == nullptr) return;
  const std::string database = relation->catalogname == nullptr ? source_.database : relation->catalogname;
  if (const auto found = schemas_.find({in_lower_case(database), in_lower_case(relation->schemaname)});
      found != schemas_.end()) {
    relation->catalogname = nullptr;
    relation->schemaname = PG(pstrdup(found->second.c_str()));
  }
}

// When it runs, a routine may also find its caller's tables, those of its user's default schema, and system views.
bool Analyzer::is_surely_missing(const RangeVar* relation) const {
  const std::string name = in_lower_case(relation->relname);
  if (name.starts_with('#') || name.starts_with('@') || name == "inserted" || name == "deleted") return false;
  if (relation->schemaname == nullptr)
    return pg::query("SELECT FROM pg_class WHERE relname = $1::name", {name}).empty();
  const std::string schema = relation->schemaname;
  const auto is_its_schema = [&](const auto& entry) { return entry.second == schema; };
  return !OidIsValid(pg::find_relation({schema, name})) && !OidIsValid(pg::find_relation({"sys", name})) &&
         relation->catalogname == nullptr && std::ranges::any_of(schemas_, is_its_schema);
}

void Analyzer::require_relations(Node* statement) const {
  RelationNames names;
  for (Node* part : parts_with_names(statement)) PG(collect_relations(part, &names));
  for (const RangeVar* relation : names.used) {
    const std::string schema = relation->schemaname == nullptr ? "" : pg::str(relation->schemaname) + '.';
    const bool is_own = schema.empty() && core::contains(names.defined, in_lower_case(relation->relname));
    if (!is_own && is_surely_missing(relation))
      throw MissingRelation("relation " + pg::quoted(schema + relation->relname) + " does not exist");
  }
}

std::vector<Node*> Analyzer::parse(const std::string& text) const {
  std::vector<Node*> statements;
  in_tsql([&] {
    // Babelfish frees strings that its grammar has not allocated, unless it works on a copy.
    for (const RawStmt* raw : pg::parse(text)) statements.push_back(static_cast<Node*>(PG(copyObjectImpl(raw->stmt))));
    for (Node* statement : statements)
      for (Node* part : parts_with_names(statement)) PG(map_all_names(part, nullptr));
  });
  for (Node* statement : statements) require_relations(statement);
  return statements;
}

// Babelfish's hooks around analysis are left out. They would map the names again, and look at the session's state.
Query* Analyzer::analyze(Node* statement, const std::string& text) const {
  Query* query = nullptr;
  in_tsql([&] { query = pg::analyze_with_variables(statement, text.c_str(), look_up_variable); });
  return query;
}

Query* Analyzer::query(const std::string& text) const {
  const std::vector<Node*> statements = parse(text);
  if (statements.size() != 1) give_up("this form of query");
  return analyze(statements[0], text);
}

Node* Analyzer::expression(const std::string& text) const { return only_value_of(query(text)); }

Node* Analyzer::expression(Node* parsed, const std::string& text) const {
  SelectStmt* select = pg::guarded([&] {
    ResTarget* target = makeNode(ResTarget);
    target->val = parsed;
    target->location = -1;
    SelectStmt* made = makeNode(SelectStmt);
    made->targetList = lappend(NIL, target);
    return made;
  });
  return only_value_of(analyze(node_of(select), text));
}

Node* Analyzer::assigned(Node* value, Oid type, int32 modifier) const {
  if (const auto* constant = AS(Const, value); constant != nullptr && constant->constisnull)
    return node_of(PG(makeNullConst(type, modifier, get_typcollation(type))));
  // A string that is too long for a variable is cut, as it is by CAST.
  const Type target = type_of(type);
  const CoercionContext context =
      target.is_string() || target.family == Family::binary ? COERCION_EXPLICIT : COERCION_ASSIGNMENT;
  Node* result = nullptr;
  in_tsql([&] {
    result = pg::guarded([&] {
      ParseState* state = make_parsestate(nullptr);
      Node* cast =
          coerce_to_target_type(state, value, exprType(value), type, modifier, context, COERCE_IMPLICIT_CAST, -1);
      if (cast != nullptr) assign_expr_collations(state, cast);
      return cast;
    });
  });
  if (result == nullptr) give_up("the assignment of " + type_of(value).name() + " to " + target.name());
  return result;
}

}  // namespace ddlrepl::translate::routines
