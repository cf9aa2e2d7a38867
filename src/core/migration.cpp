#include "core/migration.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace ddlrepl::core {
namespace {

using Kind = PieceKind;

std::string clause(const char* words, const std::string& value) { return value.empty() ? "" : words + value; }

std::string alter_table(const Piece& piece) { return "ALTER TABLE " + piece.qualified_table() + ' '; }

std::string alter_column(const Piece& piece) { return alter_table(piece) + "ALTER COLUMN " + piece.name + ' '; }

std::string type_of(const Piece& piece) { return piece.column.type + clause(" COLLATE ", piece.column.collation); }

std::string identity_of(const ColumnForm& column) {
  return "GENERATED " + column.identity + " AS IDENTITY (" + column.sequence + ')';
}

std::string define_column(const Piece& piece, const std::string& default_value) {
  const ColumnForm& column = piece.column;
  return piece.name + ' ' + type_of(piece) + clause(" DEFAULT ", default_value) +
         (column.generated.empty() ? "" : " GENERATED ALWAYS AS (" + column.generated + ") STORED") +
         (column.identity.empty() ? "" : ' ' + identity_of(column)) + (piece.not_null ? " NOT NULL" : "");
}

// The word for an object that has a name of its own in a schema, or else null.
const char* word_for(Kind kind) {
  static const std::map<Kind, const char*> words{{Kind::domain, "DOMAIN"}, {Kind::sequence, "SEQUENCE"},
                                                 {Kind::table, "TABLE"},   {Kind::padded_index, "INDEX"},
                                                 {Kind::index, "INDEX"},   {Kind::view, "VIEW"}};
  const auto found = words.find(kind);
  return found == words.end() ? nullptr : found->second;
}

bool is_converted(const Piece& before, const Piece& after) { return type_of(before) != type_of(after); }

bool is_index(const Piece& piece) { return piece.kind == Kind::index || piece.kind == Kind::padded_index; }

bool is_column(const Piece& piece) { return piece.kind == Kind::column || piece.kind == Kind::view_column; }

bool is_whole_statement(const Piece& piece) {
  return piece.kind == Kind::role || piece.kind == Kind::routine || piece.kind == Kind::trigger ||
         piece.kind == Kind::grant;
}

class Planner {
 public:
  Planner(const Pieces& before, const Pieces& after) {
    for (const Piece& piece : before) before_.push_back(&piece);
    for (const Piece& piece : after) after_.push_back(&piece);
    const auto in_order = [](const Piece* a, const Piece* b) {
      return std::pair(a->kind, a->rank) < std::pair(b->kind, b->rank);
    };
    // A computed column has to be dropped before the columns that it reads.
    std::stable_partition(before_.begin(), before_.end(),
                          [](const Piece* piece) { return piece->column.generated.empty(); });
    std::ranges::stable_sort(before_, in_order);
    std::ranges::stable_sort(after_, in_order);
    match();
  }

  Migration plan() {
    drop_all();
    for (const Piece* piece : after_)
      if (piece->kind == Kind::schema) place_schema(*piece);
    for (const Piece* piece : after_)
      if (const Piece* old = earlier(*piece)) rename(*old, *piece);
    for (const Piece* piece : before_)
      if (piece->kind == Kind::schema && later(*piece) == nullptr) add("DROP SCHEMA IF EXISTS " + piece->name);
    for (const Piece* piece : after_) {
      const std::size_t steps = result_.steps.size();
      kind_ = piece->kind;
      earlier(*piece) == nullptr ? create(*piece) : change(*earlier(*piece), *piece);
      if (result_.steps.size() > steps) add_all(support_, piece->support);
    }
    // An identity's sequence gets its type from its column, so it is changed afterwards.
    for (const Piece* piece : after_)
      if (!piece->restart.empty())
        add("ALTER SEQUENCE " + piece->qualified_name() + ' ' + piece->definition + " RESTART WITH " + piece->restart);
    for (auto sql = support_.rbegin(); sql != support_.rend(); ++sql)
      result_.steps.insert(result_.steps.begin(), {*sql, Kind::schema});
    return std::move(result_);
  }

 private:
  static const Piece* find(const std::map<std::string, const Piece*>& pieces, const std::string& key) {
    const auto found = pieces.find(key);
    return found == pieces.end() ? nullptr : found->second;
  }
  const Piece* earlier(const Piece& piece) const { return find(earlier_, piece.key); }
  const Piece* later(const Piece& piece) const { return find(later_, piece.key); }
  void add(std::string sql) { result_.steps.push_back({std::move(sql), kind_}); }

  // The publisher makes a column's indexes anew when it converts the column. A subscriber does that by itself, but
  // would not put a padded index before its key.
  void match() {
    const auto likeness = [](const Piece& piece) {
      const bool is_kept = (piece.kind == Kind::key || piece.kind == Kind::index) && !piece.has_padded_index;
      return is_kept ? piece.parent + (piece.is_unique ? " unique " : " ") + piece.name + piece.definition : "";
    };
    std::map<std::string, const Piece*> by_key;
    std::map<std::string, const Piece*> by_likeness;
    for (const Piece* piece : before_) {
      by_key[piece->key] = piece;
      if (!likeness(*piece).empty()) by_likeness[likeness(*piece)] = piece;
    }
    const bool converts_columns = std::ranges::any_of(after_, [&](const Piece* piece) {
      return piece->kind == Kind::column && by_key.contains(piece->key) && is_converted(*by_key[piece->key], *piece);
    });
    for (const Piece* piece : after_) {
      const Piece* old = find(by_key, piece->key);
      if (old == nullptr && converts_columns) old = find(by_likeness, likeness(*piece));
      if (piece->kind == Kind::column) columns_[piece->parent].push_back(piece);
      if (old == nullptr) continue;
      later_[old->key] = piece;
      earlier_[piece->key] = old;
    }
    for (const Piece* piece : before_)
      if (later(*piece) == nullptr) gone_.insert(piece->key);
  }

  // Views, and tables, go in one statement, which sorts out what they need of each other.
  void drop_all() {
    Strings together;
    for (auto at = before_.rbegin(); at != before_.rend(); ++at) {
      const Piece& piece = **at;
      const Piece* next = later(piece);
      if (next != nullptr && piece.kind == Kind::column && !piece.implicit) strip_column(piece, *next);
      if (next == nullptr && (piece.kind == Kind::view || piece.kind == Kind::table))
        together.push_back(piece.qualified_name());
      else if (next == nullptr)
        drop(piece);
      if (!together.empty() && (at + 1 == before_.rend() || at[1]->kind != piece.kind)) {
        add(std::string("DROP ") + word_for(piece.kind) + ' ' + join(together, ", "));
        together.clear();
      }
    }
  }

  void drop(const Piece& piece) {
    if (piece.kind == Kind::untranslated) return result_.unlisted.push_back({piece.object_kind, piece.name});
    // A foreign key must not outlive a key that is dropped before its own table is.
    if (piece.implicit || piece.kind == Kind::schema || piece.kind == Kind::view_column ||
        (gone_.contains(piece.parent) && piece.kind != Kind::foreign_key))
      return;
    if (is_whole_statement(piece)) return piece.undo.empty() ? void() : add(piece.undo);
    if (const char* word = word_for(piece.kind))
      add(std::string("DROP ") + word + ' ' + piece.qualified_name());
    else if (piece.kind == Kind::replica_identity)
      add(alter_table(piece) + "REPLICA IDENTITY DEFAULT");
    else if (piece.kind == Kind::column_rule)
      add("DROP TRIGGER " + piece.name + " ON " + piece.qualified_table());
    else
      add(alter_table(piece) + (piece.kind == Kind::column ? "DROP COLUMN " : "DROP CONSTRAINT ") + piece.name);
  }

  static bool gets_new_default(const Piece& old, const Piece& piece) {
    return old.column.default_value != piece.column.default_value || is_converted(old, piece);
  }

  void strip_column(const Piece& old, const Piece& piece) {
    if (!old.column.default_value.empty() && gets_new_default(old, piece)) add(alter_column(old) + "DROP DEFAULT");
    if (!old.column.identity.empty() && piece.column.identity.empty()) add(alter_column(old) + "DROP IDENTITY");
    if (!old.column.generated.empty() && piece.column.generated.empty()) add(alter_column(old) + "DROP EXPRESSION");
  }

  void place_schema(const Piece& piece) {
    const Piece* old = earlier(piece);
    if (old == nullptr || old->version != piece.version) add_all(support_, piece.support);
    if (old == nullptr) return add("CREATE SCHEMA IF NOT EXISTS " + piece.name);
    if (old->name == piece.name) return;
    add("ALTER SCHEMA " + old->name + " RENAME TO " + piece.name);
    new_schema_names_[old->name] = piece.name;
  }

  void rename(const Piece& old, const Piece& piece) {
    if (const char* word = word_for(piece.kind)) {
      const auto renamed = new_schema_names_.find(old.schema);
      const std::string schema = renamed == new_schema_names_.end() ? old.schema : renamed->second;
      const std::string alter = std::string("ALTER ") + word + ' ';
      const bool follows_table = is_index(piece) || piece.implicit;
      if (schema != piece.schema && !follows_table)
        add(alter + schema + '.' + old.name + " SET SCHEMA " + piece.schema);
      if (old.name != piece.name) add(alter + piece.schema + '.' + old.name + " RENAME TO " + piece.name);
    } else if (piece.kind == Kind::role && old.name != piece.name) {
      add("ALTER ROLE " + old.name + " RENAME TO " + piece.name);
    } else if (old.name != piece.name && !piece.implicit && !piece.table.empty()) {
      add(alter_table(piece) + (is_column(piece) ? "RENAME COLUMN " : "RENAME CONSTRAINT ") + old.name + " TO " +
          piece.name);
    }
  }

  void create_table(const Piece& table) {
    Strings columns;
    for (const Piece* column : columns_[table.key]) {
      columns.push_back(define_column(*column, column->column.default_value));
      add_all(support_, column->support);
    }
    add("CREATE TABLE " + table.qualified_name() +
        (table.partition_of.empty() ? " (" + join(columns, ", ") + ')'
                                    : " PARTITION OF " + table.partition_of + ' ' + table.bound) +
        clause(" ", table.definition));
    created_.insert(table.key);
  }

  void add_column(const Piece& piece) {
    const std::string& default_value = piece.column.default_value;
    add(alter_table(piece) + "ADD COLUMN " + define_column(piece, piece.fill.empty() ? default_value : piece.fill));
    if (!piece.fill.empty() && piece.fill != default_value)
      add(alter_column(piece) + (default_value.empty() ? "DROP DEFAULT" : "SET DEFAULT " + default_value));
  }

  void create(const Piece& piece) {
    if (piece.implicit) return;
    if (is_whole_statement(piece)) return add(piece.definition);
    switch (piece.kind) {
      case Kind::schema:
      case Kind::view_column:
        return;
      case Kind::table:
        return create_table(piece);
      case Kind::column:
        if (!created_.contains(piece.parent)) add_column(piece);
        return;
      case Kind::domain:
        return add("CREATE DOMAIN " + piece.qualified_name() + " AS " + type_of(piece) +
                   (piece.not_null ? " NOT NULL" : ""));
      case Kind::sequence:
      case Kind::view:
        return add(std::string("CREATE ") + word_for(piece.kind) + ' ' + piece.qualified_name() + ' ' +
                   piece.definition);
      case Kind::column_rule:
        return add("CREATE TRIGGER " + piece.name + ' ' + piece.definition);
      case Kind::padded_index:
      case Kind::index:
        return add((piece.is_unique ? "CREATE UNIQUE INDEX " : "CREATE INDEX ") + piece.name + " ON " +
                   piece.qualified_table() + ' ' + piece.definition);
      case Kind::replica_identity:
        return add(alter_table(piece) + "REPLICA IDENTITY " + piece.definition);
      case Kind::untranslated:
        return result_.listed.push_back({piece.object_kind, piece.name, piece.reason, piece.source});
      default:
        return add(alter_table(piece) + "ADD CONSTRAINT " + piece.name + ' ' + piece.definition);
    }
  }

  void change_column(const Piece& old, const Piece& piece) {
    const ColumnForm& column = piece.column;
    if (is_converted(old, piece)) {
      // Where the values may differ, the table is empty by now. Any two types convert by way of text.
      const bool as_it_is = keeps_values(old, piece) || !column.generated.empty();
      add(alter_column(piece) + "TYPE " + type_of(piece) +
          (as_it_is ? "" : " USING " + piece.name + "::text::" + column.type));
    }
    if (old.not_null != piece.not_null) add(alter_column(piece) + (piece.not_null ? "SET" : "DROP") + " NOT NULL");
    if (!column.default_value.empty() && gets_new_default(old, piece))
      add(alter_column(piece) + "SET DEFAULT " + column.default_value);
    if (!column.identity.empty() && old.column.identity != column.identity)
      add(alter_column(piece) +
          (old.column.identity.empty() ? "ADD " + identity_of(column) : "SET GENERATED " + column.identity));
  }

  void change(const Piece& old, const Piece& piece) {
    if (piece.implicit || old.implicit) return;
    if (piece.kind == Kind::column) {
      change_column(old, piece);
    } else if (piece.kind == Kind::table && old.partition_of.empty() != piece.partition_of.empty()) {
      add(piece.partition_of.empty() ? "ALTER TABLE " + old.partition_of + " DETACH PARTITION " + piece.qualified_name()
                                     : "ALTER TABLE " + piece.partition_of + " ATTACH PARTITION " +
                                           piece.qualified_name() + ' ' + piece.bound);
    } else if (piece.kind == Kind::domain && old.not_null != piece.not_null) {
      add("ALTER DOMAIN " + piece.qualified_name() + (piece.not_null ? " SET" : " DROP") + " NOT NULL");
    } else if (piece.kind == Kind::view && old.version != piece.version) {
      add("CREATE OR REPLACE VIEW " + piece.qualified_name() + ' ' + piece.definition);
    } else if (piece.kind == Kind::routine && old.version != piece.version) {
      add("CREATE OR REPLACE" + piece.definition.substr(piece.definition.find(' ')));
    } else if (is_index(piece) && old.version != piece.version) {
      add("DROP INDEX " + piece.qualified_name());
      create(piece);
    } else if ((piece.kind == Kind::check || piece.kind == Kind::foreign_key) && old.version != piece.version) {
      add(alter_table(piece) + "DROP CONSTRAINT " + piece.name);
      create(piece);
    } else if (piece.kind == Kind::untranslated && (old.name != piece.name || old.version != piece.version)) {
      drop(old);
      create(piece);
    }
  }

  std::vector<const Piece*> before_;
  std::vector<const Piece*> after_;
  std::map<std::string, const Piece*> earlier_;  // by the key of a piece in `after_`
  std::map<std::string, const Piece*> later_;    // by the key of a piece in `before_`
  std::map<std::string, std::vector<const Piece*>> columns_;
  std::map<std::string, std::string> new_schema_names_;
  std::set<std::string> gone_;
  std::set<std::string> created_;
  Strings support_;
  Kind kind_ = Kind::schema;
  Migration result_;
};

}  // namespace

Migration plan_migration(const Pieces& before, const Pieces& after) { return Planner(before, after).plan(); }

bool keeps_values(const Piece& before, const Piece& after) {
  const Capacity& from = before.column.capacity;
  const Capacity& to = after.column.capacity;
  return !after.is_rewritten && from.family == to.family && from.width <= to.width && from.detail <= to.detail;
}

}  // namespace ddlrepl::core
