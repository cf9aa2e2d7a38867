#include "capture/bare_statement.hpp"

#include "catalog/bare_columns.hpp"
#include "catalog/definition.hpp"
#include "catalog/outbox.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "parser/parser.h"
}

namespace ddlrepl::capture {
namespace {

using Lacking = BareStatement::Lacking;

// Plain server code: adds the last word of each reference to a column or a row to the List in `context`.
bool find_references(Node* node, void* context) {
  if (node == nullptr) return false;
  if (const auto* reference = AS(ColumnRef, node)) {
    auto* word = static_cast<Node*>(llast(reference->fields));
    auto* words = static_cast<List**>(context);
    *words = lappend(*words, IsA(word, A_Star) ? pstrdup("*") : strVal(word));
  }
  return pg::compat::walk_raw(node, find_references, context);
}

// Whether the expression reads one of the columns, also through a whole row of the table.
bool reads_any(Node* expression, const core::Strings& columns, Oid table) {
  List* words = NIL;
  PG(find_references(expression, &words));
  return std::ranges::any_of(pg::items<char>(words), [&](const char* word) {
    return core::contains(columns, word) || PG(get_attnum(table, word)) == InvalidAttrNumber;
  });
}

bool names_any(const List* names, const core::Strings& columns) {
  return std::ranges::any_of(pg::items<Node>(names), [&](Node* name) { return core::contains(columns, strVal(name)); });
}

// The text of each subcommand of ALTER TABLE. The first begins after the table's name.
std::vector<core::Span> subcommands_in(const core::Tokens& tokens, const RangeVar* table) {
  std::size_t first = core::token_at(tokens, table->location) + 1;
  while (core::is_word(tokens, first, ".")) first += 2;
  if (core::is_word(tokens, first, ")") || core::is_word(tokens, first, "*")) first++;
  std::vector<core::Span> spans;
  int depth = 0;
  for (std::size_t at = first; at <= tokens.size(); at++) {
    depth += static_cast<int>(core::is_word(tokens, at, "(") || core::is_word(tokens, at, "[")) -
             static_cast<int>(core::is_word(tokens, at, ")") || core::is_word(tokens, at, "]"));
    if (at == tokens.size() || (depth == 0 && core::is_word(tokens, at, ",")))
      spans.push_back({tokens.at(std::exchange(first, at + 1)).span.begin, tokens.at(at - 1).span.end});
  }
  return spans;
}

class AlterTableEditor {
 public:
  // `new_kinds` holds the contype of each constraint that the statement has made and that is withheld.
  AlterTableEditor(Oid table, Lacking lacking, std::string new_kinds)
      : table_(table), lacking_(std::move(lacking)), new_kinds_(std::move(new_kinds)) {}

  // Empty if nothing is left of the statement.
  std::string edit(const std::string& sql) const {
    const auto* statement = AS(AlterTableStmt, pg::parse(sql).at(0)->stmt);
    const std::vector<core::Span> spans = subcommands_in(pg::scan(sql), statement->relation);
    const std::vector<AlterTableCmd*> commands = pg::items<AlterTableCmd>(statement->cmds);
    if (spans.size() != commands.size()) return sql;  // The subcommands of ALTER TYPE and the like have other forms.
    core::Strings kept;
    bool is_changed = false;
    for (std::size_t i = 0; i < commands.size(); i++) {
      const std::string text(spans[i].in(sql));
      const std::string edited = edit(*commands[i], text, spans[i].begin);
      is_changed |= edited != text;
      if (!edited.empty()) kept.push_back(edited);
    }
    return !is_changed ? sql : kept.empty() ? "" : sql.substr(0, spans.front().begin) + core::join(kept, ", ");
  }

 private:
  bool is_bare(const char* column) const { return core::contains(lacking_.columns, pg::str(column)); }
  bool is_absent(const char* part) const { return core::contains(lacking_.parts, pg::str(part)); }
  bool has_made(char kind) const { return new_kinds_.find(kind) != std::string::npos; }

  bool is_withheld(const Constraint& constraint) const {
    if (constraint.conname != nullptr || constraint.indexname != nullptr)
      return is_absent(constraint.conname != nullptr ? constraint.conname : constraint.indexname);
    switch (constraint.contype) {
      case CONSTR_CHECK:
        return has_made(CONSTRAINT_CHECK) && reads_any(constraint.raw_expr, lacking_.columns, table_);
      case CONSTR_FOREIGN:
        return has_made(CONSTRAINT_FOREIGN);
      case CONSTR_EXCLUSION:
        return has_made(CONSTRAINT_EXCLUSION);
      default:
        return names_any(constraint.keys, lacking_.columns);
    }
  }

  std::string bare_addition(const char* column) const {
    const AttrNumber number = PG(get_attnum(table_, column));
    return number > 0 ? "ADD COLUMN IF NOT EXISTS " + catalog::define_bare_column(table_, number) : "";
  }

  // The key's words end where the column's next constraint begins. DEFERRABLE and the like belong to the key.
  std::string without_withheld_key(const ColumnDef& column, const std::string& text, std::size_t offset) const {
    std::optional<core::Span> key;
    for (const Constraint* constraint : pg::items<Constraint>(column.constraints)) {
      const std::size_t begin = constraint->location - offset;
      if (key && constraint->contype < CONSTR_ATTR_DEFERRABLE) key->end = std::min(key->end, begin);
      if (!key && constraint->contype == CONSTR_FOREIGN && is_withheld(*constraint)) key = {begin, text.size()};
    }
    return key ? core::edited(text, {{*key, ""}}) : text;
  }

  static std::string without_conversion(const std::string& text) {
    const core::Tokens tokens = pg::scan(text);
    const std::size_t word = core::find_word(tokens, "using");
    return word == tokens.size() ? text : text.substr(0, tokens[word].span.end) + " NULL";
  }

  std::string edit(const AlterTableCmd& command, const std::string& text, std::size_t offset) const {
    switch (command.subtype) {
      case AT_AddColumn: {
        const auto* column = AS(ColumnDef, command.def);
        return is_bare(column->colname) ? bare_addition(column->colname) : without_withheld_key(*column, text, offset);
      }
      case AT_AlterColumnType:
        return is_bare(command.name) ? without_conversion(text) : text;
      case AT_ColumnDefault:
      case AT_SetNotNull:
      case AT_AddIdentity:
      case AT_SetIdentity:
      case AT_DropIdentity:
        return is_bare(command.name) ? "" : text;
      case AT_AddConstraint:
        return is_withheld(*AS(Constraint, command.def)) ? "" : text;
      case AT_AlterConstraint:
        return is_absent(pg::compat::altered_constraint(&command)) ? "" : text;
      case AT_ReplicaIdentity:
        return is_absent(AS(ReplicaIdentityStmt, command.def)->name) ? "" : text;
      case AT_DropConstraint:
      case AT_ValidateConstraint:
      case AT_ClusterOn:
        return is_absent(command.name) ? "" : text;
      default:
        return text;
    }
  }

  Oid table_;
  Lacking lacking_;
  std::string new_kinds_;
};

void refuse_copies_of_hidden_values(const AlterTableStmt* statement, Oid table, const std::string& publication,
                                    const core::Strings& bare) {
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(statement->cmds))
    if (command->subtype == AT_AlterColumnType && !core::contains(bare, command->name) &&
        reads_any(AS(ColumnDef, command->def)->raw_default, bare, table))
      pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
                .text = "cannot fill column " + pg::quoted(command->name) + " from a column that publication " +
                        pg::quoted(publication) + " does not send",
                .hint = "Hide this column too.  If its new values may be seen, set them with UPDATE."});
}

std::vector<core::Command> bare_definition(const catalog::Publication& publication, Oid table) {
  catalog::TableDefinition definition =
      catalog::define_table(table, [&](const ObjectAddress& part) { return catalog::is_withheld(publication, part); });
  core::add_all(definition.table, definition.parents);
  core::add_all(definition.table, definition.foreign_keys);
  return catalog::qualified_steps(definition.table);
}

// What the statement has made that subscribers must not keep.
std::vector<ObjectAddress> newly_withheld(const catalog::Publication& publication, const catalog::Effects& effects) {
  std::vector<ObjectAddress> objects;
  for (const ObjectAddress& object : effects.created) {
    if (pg::is_relation(object) && pg::is_table(object.objectId)) {
      if (publication.in_own_scope({PG(get_rel_namespace(object.objectId)), object.objectId}))
        std::ranges::copy(catalog::withheld_of(publication, object.objectId), std::back_inserter(objects));
    } else if (object.classId == ConstraintRelationId && catalog::is_withheld(publication, object) &&
               publication.in_scope(catalog::place_of(object).value_or(catalog::Place{}))) {
      objects.push_back(object);
    }
  }
  return objects;
}

}  // namespace

void BareStatement::Lacking::add(const catalog::Publication& publication, Oid table) {
  core::add_all(columns, catalog::bare_columns(publication, table));
  // A foreign key is also withheld for the sake of the table that it refers to.
  for (const FormData_pg_depend& edge : catalog::edges_to(RelationRelationId, table)) {
    const bool is_constraint = edge.classid == ConstraintRelationId;
    const Oid part = edge.objid;
    if (edge.deptype != DEPENDENCY_AUTO || edge.objsubid != 0 ||
        !catalog::is_withheld(publication, {edge.classid, part, 0}))
      continue;
    core::add_all(parts, {is_constraint ? PG(get_constraint_name(part)) : PG(get_rel_name(part))});
  }
}

void BareStatement::look_before(Node* tree, const catalog::Publications& publications) {
  const auto* alter = AS(AlterTableStmt, tree);
  const auto* rename = AS(RenameStmt, tree);
  if ((alter == nullptr && rename == nullptr) || pg::compat::kMajor < 15 || !catalog::has_partial_scope(publications))
    return;
  const Oid table = pg::find_relation(alter != nullptr ? alter->relation : rename->relation);
  if (!pg::is_table(table)) return;
  table_ = table;
  for (const catalog::Publication* publication : catalog::possible_withholders(table, publications)) {
    Lacking& lacking = before_[publication->name];
    lacking.add(*publication, table);
    if (alter != nullptr && !lacking.columns.empty())
      refuse_copies_of_hidden_values(alter, table, publication->name, lacking.columns);
  }
}

void BareStatement::adapt(core::Event& event, Node* tree, const catalog::Effects& effects,
                          const catalog::Publications& publications) const {
  for (const catalog::Publication& publication : publications) {
    if (!publication.is_partial() || !core::contains(event.context.publications, publication.name)) continue;
    Lacking lacking = before_.contains(publication.name) ? before_.at(publication.name) : Lacking{};
    if (const auto* rename = AS(RenameStmt, tree); rename != nullptr && rename->renameType == OBJECT_TABCONSTRAINT &&
                                                   core::contains(lacking.parts, rename->subname))
      std::erase(event.context.publications, publication.name);
    if (pg::is_table(table_)) lacking.add(publication, table_);

    core::Strings removals;
    std::string new_kinds;
    for (const ObjectAddress& object : newly_withheld(publication, effects)) {
      core::add_all(removals, catalog::removal_of(object));
      if (object.classId == ConstraintRelationId)
        new_kinds += pg::cached<Form_pg_constraint>(CONSTROID, object.objectId)->contype;
      if (object.objectSubId != 0)
        core::add_all(lacking.columns,
                      {PG(get_attname(object.objectId, static_cast<AttrNumber>(object.objectSubId), false))});
    }
    if (lacking.columns.empty() && lacking.parts.empty() && removals.empty()) continue;
    core::Hidden& hidden = event.hidden[publication.name];
    hidden.columns = lacking.columns;

    std::vector<core::Command> steps = event.context.steps();
    if (steps.empty()) steps.push_back({event.ddl_text});
    const std::string original = steps.front().sql;
    if (IsA(tree, AlterTableStmt) && pg::is_table(table_) && steps.front().language == core::Language::postgres) {
      const auto conforming = event.context.settings.find("standard_conforming_strings");
      const pg::Swap<bool> strings(standard_conforming_strings,
                                   conforming == event.context.settings.end() || conforming->second == "on");
      steps.front().sql = AlterTableEditor(table_, lacking, new_kinds).edit(original);
    }
    // A foreign key to a bare column cannot even be created.
    if (const auto* create = AS(CreateStmt, tree);
        create != nullptr && new_kinds.find(CONSTRAINT_FOREIGN) != std::string::npos)
      steps = bare_definition(publication, pg::find_relation(create->relation));
    if (steps.front().sql == original && removals.empty()) continue;
    if (steps.front().sql.empty()) {
      std::erase(event.context.publications, publication.name);
      continue;
    }
    std::ranges::move(catalog::qualified_steps(removals), std::back_inserter(steps));
    hidden.steps = std::move(steps);
  }
}

}  // namespace ddlrepl::capture
