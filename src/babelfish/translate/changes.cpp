#include "babelfish/translate/changes.hpp"

#include "babelfish/server.hpp"
#include "babelfish/translate/dependents.hpp"
#include "babelfish/translate/existing_rows.hpp"
#include "babelfish/translate/ledger.hpp"
#include "babelfish/translate/renewal.hpp"
#include "babelfish/translate/routines/translations.hpp"
#include "capture/translation.hpp"
#include "catalog/outbox.hpp"
#include "core/migration.hpp"
#include "pg/hooks.hpp"
#include "pg/sql.hpp"
#include "statements/operations.hpp"
#include "store/extension.hpp"
#include "store/untranslated.hpp"

extern "C" {
#include "catalog/pg_default_acl.h"
}

namespace ddlrepl::translate {
namespace {

// A statement may warn of this many objects one by one.
constexpr std::size_t kMostWarnings = 10;

// Noting too much does no harm, so a savepoint's rollback leaves this alone.
struct Notes {
  std::set<Unit> units{};
  std::vector<ObjectAddress> objects{};  // Their units are looked up later, when the catalogs show them.
  core::Strings rewritten_columns{};
  std::optional<CommandId> descriptions_since{};
  bool principals = false;  // Any user or role may have joined or left a role.
  bool everything = false;
  bool renews = false;  // The ledger is outdated. This goes with `everything`.
};

Notes& notes() {
  static auto* all = new Notes;  // never destroyed: the process may exit in the middle of a statement
  return *all;
}

int listeners = 0;

void note(ObjectAccessType access, const ObjectAddress& object) {
  // The names of all that is in a schema change with it.
  notes().everything |= access == OAT_POST_ALTER && object.classId == NamespaceRelationId;
  if (access != OAT_DROP) return notes().objects.push_back(object);
  if (const std::optional<Unit> unit = unit_of(object)) notes().units.insert(*unit);
}

void on_object_access(ObjectAccessType access, const ObjectAddress& object) {
  // Babelfish finishes GRANT ... ON SCHEMA outside any statement. That is translated when the transaction commits.
  const bool is_heard = listeners > 0 || (object.classId == DefaultAclRelationId && babelfish::loaded());
  if (is_heard && (access == OAT_POST_CREATE || access == OAT_POST_ALTER || access == OAT_DROP) &&
      !pg::OwnWork::active())
    pg::entry([&] { note(access, object); });
}

void on_transaction(XactEvent event) {
  if (event == XACT_EVENT_ABORT) notes() = {};
}

bool has_view(const core::Pieces& pieces) {
  return std::ranges::any_of(pieces, [](const Piece& piece) { return piece.kind == PieceKind::view; });
}

// The old and new pieces of the units that have been touched.
class Comparison {
 public:
  Comparison(const Notes& noted, bool reads_rows, Changes& changes)
      : noted_(noted), reads_rows_(reads_rows), changes_(changes) {
    std::set<Unit> units = noted.units;
    for (const ObjectAddress& object : noted.objects)
      if (const std::optional<Unit> unit = unit_of(object)) units.insert(*unit);
    for (Oid role : noted.principals ? all_principals() : std::vector<Oid>()) units.insert({AuthIdRelationId, role});
    for (const ObjectAddress& object : noted.objects)  // A trigger changes what @@IDENTITY gives.
      if (const auto table = object.classId == TriggerRelationId ? unit_of(object) : std::nullopt)
        dependents_.note_name_of(*table);
    for (const Unit& unit : noted.everything ? std::set<Unit>() : units) add(unit);
    if (noted.everything || renames_role_ || reaches_other_views_) add_all_units(noted.everything || renames_role_);
    add_dependent_routines();
  }

  core::Migration migration() const { return core::plan_migration(before_, after_); }

  core::Strings schemas() const { return schemas_; }

 private:
  void add_all_units(bool with_routines) {
    // No single unit is locked here, for there may be more than the server has room for.
    const pg::OpenRelation alone(store::own_relation("translated_objects"), ExclusiveLock);
    is_alone_ = true;
    for (const std::set<Unit>& all : {all_units(), ledger_.units()})
      for (const Unit& unit : all)
        if (with_routines || unit.catalog != ProcedureRelationId) add(unit);
    if (noted_.renews) outdate_changed_pieces(before_, after_);
    ledger_.mark_as_current();
  }

  void add_dependent_routines() {
    for (const Unit& unit : ledger_.postponed())
      if (!translations_.is_postponed(unit.oid)) add(unit);
    for (std::size_t count = 0; dependents_.has_news() || std::exchange(count, seen_.size()) != seen_.size();) {
      if (dependents_.has_news())
        for (const Unit& unit : dependents_.take(ledger_.routines())) add(unit);
      // The subscriber must have each routine that another one calls, as the caller's translation has seen it.
      for (Oid callee : translations_.routines())
        if (!translations_.is_postponed(callee)) add({ProcedureRelationId, callee});
    }
  }

  void add(const Unit& unit) {
    if (!seen_.insert(unit).second) return;
    const pg::Scratch scratch;
    // GRANT locks nothing, so two transactions could record one table at the same time.
    if (!is_alone_ && unit.catalog != TypeRelationId && ledger_.has(unit)) ledger_.lock(unit);
    core::Pieces now = pieces_of(unit, translations_);
    core::Pieces old = ledger_.exchange(unit, now);
    if (unit.catalog == ProcedureRelationId)
      ledger_.set_postponed(unit.oid, !now.empty() && translations_.is_postponed(unit.oid));
    dependents_.note(unit, old, now);
    renames_role_ |= unit.catalog == AuthIdRelationId && !old.empty() && !now.empty() && old[0].name != now[0].name;
    reaches_other_views_ |= !old.empty() && !now.empty() && has_view(old) != has_view(now);
    for (Piece& piece : now) {
      const auto earlier = std::ranges::find(old, piece.key, &Piece::key);
      if (reads_rows_)
        earlier == old.end() ? look_at_new(unit, piece, old.empty()) : look_at_kept(unit, *earlier, piece);
    }
    const bool computes = std::ranges::any_of(now, [](const Piece& piece) { return !piece.column.generated.empty(); });
    std::set<Unit> related;
    for (const Piece& piece : now)
      if (OidIsValid(piece.needed_role)) related.insert({AuthIdRelationId, piece.needed_role});
    if (unit.catalog == RelationRelationId && (!is_alone_ || noted_.everything))
      for (Oid function : routines::trigger_functions_of(unit.oid)) related.insert({ProcedureRelationId, function});
    std::ranges::move(old, std::back_inserter(before_));
    std::ranges::move(now, std::back_inserter(after_));
    for (const Unit& other : related) add(other);
    // How an index on a computed column is written depends on whether its table has a key.
    if (!computes) return;
    const pg::OpenRelation table(unit.oid, AccessShareLock);
    for (Oid index : pg::oids(PG(RelationGetIndexList(table.get())))) add({RelationRelationId, index});
  }

  void resend(Oid table, const std::string& reason) {
    for (Oid member : pg::with_descendants(table)) changes_.resent.emplace(member, reason);
  }

  void look_at_new(const Unit& unit, Piece& piece, bool is_new_unit) {
    if (piece.kind == PieceKind::table) changes_.new_tables.push_back(unit.oid);
    if (is_new_unit && piece.table.empty() && !piece.schema.empty())
      core::add_all(schemas_, pg::split_identifiers(piece.schema));
    if (piece.kind == PieceKind::column && !is_new_unit && !piece.implicit && piece.column.generated.empty() &&
        !find_fill(unit.oid, piece))
      resend(unit.oid, "new column " + piece.name + " has a value of its own in each");
  }

  void look_at_kept(const Unit& unit, const Piece& earlier, Piece& piece) {
    if (piece.kind == PieceKind::sequence && earlier.version != piece.version) piece.restart = next_value(unit.oid);
    if (piece.kind != PieceKind::column || piece.implicit || !piece.column.generated.empty()) return;
    piece.is_rewritten = core::contains(noted_.rewritten_columns, piece.name);
    if (!core::keeps_values(earlier, piece))
      resend(unit.oid, "PostgreSQL might convert column " + piece.name + " in another way");
  }

  const Notes& noted_;
  bool reads_rows_;
  Changes& changes_;
  Ledger ledger_;
  routines::Translations translations_{[this](Oid routine) {
    if (!is_alone_) ledger_.lock({ProcedureRelationId, routine});
  }};
  Dependents dependents_;
  std::set<Unit> seen_;
  core::Pieces before_;
  core::Pieces after_;
  core::Strings schemas_;
  bool reaches_other_views_ = false;  // A view has gained or lost its translation, and so may those that read it.
  bool renames_role_ = false;         // Its name is in the statement that takes back each of its grants.
  bool is_alone_ = false;
};

void warn(const std::string& text) {
  pg::report(WARNING, {.sqlstate = ERRCODE_WARNING, .text = text, .hint = "It is listed in ddlrepl.untranslated."});
}

void warn_of(const core::Migration& migration) {
  for (std::size_t i = 0; i < std::min(migration.listed.size(), kMostWarnings); i++) {
    const core::Untranslated& object = migration.listed[i];
    warn(object.kind + ' ' + object.identity + " is not translated for PostgreSQL subscribers: " + object.reason);
  }
}

bool has_changes() {
  const Notes& noted = notes();
  return noted.everything || noted.principals || !noted.units.empty() || !noted.objects.empty() ||
         noted.descriptions_since;
}

// Whether nothing has been translated yet. That is also so in a database that was restored from a dump.
bool is_unprepared() { return Ledger().is_empty(); }

// This has an event of its own, since the statement that comes next may not be captured.
void renew_if_outdated() {
  if (!Ledger().is_outdated()) return;
  notes().everything = notes().renews = true;
  finish_translation(true);
}

// Forgets all translations, when no publication needs them any more.
void forget_all() {
  notes() = {};
  if (!store::is_at_least("1.1") || is_unprepared()) return;
  const store::OwnTablesAccess access;
  pg::query("DELETE FROM ddlrepl.translated_objects");
  pg::query("DELETE FROM ddlrepl.untranslated");
}

}  // namespace

void initialize() {
  pg::listen(pg::Phase::translation, {.object_access = on_object_access, .transaction = on_transaction});
}

Listener::Listener(Node* statement) {
  if (is_unprepared()) {
    note_everything();
    take_changes(false);
  }
  renew_if_outdated();
  // The server reports no grant, and no change to Babelfish's own catalogs.
  const auto granted_by = [](Node* tree) { return statements::operations_for(tree).granted_objects(tree); };
  std::ranges::copy(granted_by(statement), std::back_inserter(notes().objects));
  if (const auto* grant = AS(GrantStmt, statement); grant != nullptr && grant->targtype == ACL_TARGET_ALL_IN_SCHEMA) {
    GrantStmt wider = *grant;
    if (wider.objtype == OBJECT_FUNCTION || wider.objtype == OBJECT_PROCEDURE) wider.objtype = OBJECT_ROUTINE;
    members_of_schema_ = granted_by(reinterpret_cast<Node*>(&wider));
  }
  notes().principals |= IsA(statement, GrantRoleStmt) || IsA(statement, DropRoleStmt) || IsA(statement, CallStmt);
  if (IsA(statement, CallStmt) && !notes().descriptions_since) notes().descriptions_since = GetCurrentCommandId(false);
  const auto* alter = AS(AlterTableStmt, statement);
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter == nullptr ? NIL : alter->cmds))
    if (command->subtype == AT_AlterColumnType && AS(ColumnDef, command->def)->raw_default != nullptr)
      notes().rewritten_columns.push_back(pg::identifier(command->name));
  listeners++;
}

// Babelfish does part of a GRANT or REVOKE on a schema afterwards, outside any statement: it goes on to the procedures,
// and gives back what was granted on single objects.
Listener::~Listener() {
  listeners--;
  std::ranges::copy(members_of_schema_, std::back_inserter(notes().objects));
}

void note_everything() { notes().everything = true; }

Changes take_changes(bool are_sent) {
  Changes changes;
  if (!has_changes()) return changes;
  const Notes noted = std::exchange(notes(), {});
  const pg::OwnSettings settings;
  const pg::FreshSnapshot snapshot;
  const Comparison comparison(noted, are_sent, changes);
  const core::Migration migration = comparison.migration();
  core::Translation& translation = changes.translation;
  translation = {.schemas = comparison.schemas(), .unlisted = migration.unlisted, .listed = migration.listed};
  for (const core::MigrationStep& step : migration.steps)
    (step.kind == PieceKind::foreign_key ? changes.late_steps : translation.steps).push_back(step.sql);
  store::record_untranslated(translation);
  if (!are_sent) return changes;
  if (noted.renews) core::add_all(translation.steps, all_descriptions());  // What is made anew has lost its comment.
  if (noted.descriptions_since) core::add_all(translation.steps, descriptions_changed_since(*noted.descriptions_since));
  // At a commit, a TDS client cannot be sent a message any more.
  if (!noted.everything && listeners > 0) warn_of(migration);
  return changes;
}

void finish_translation(bool send) {
  if (!has_changes()) return;
  const auto publications = catalog::publications();
  if (catalog::translating(*publications).empty()) return forget_all();
  if (!send) return void(take_changes(false));
  capture::TableChanges tables(*publications);
  capture::Translation translation(tables, {});
  if (translation.does_nothing()) return;
  for (Oid table : translation.new_tables()) tables.add_new(table);
  core::Event event =
      catalog::start_bookkeeping("translation of other changes", core::TableUpdate{.tables = tables.take()});
  for (const core::TableChange& table : event.context.tables())
    for (const catalog::Publication& publication : *publications)
      if (table.resent && publication.captures && core::contains(table.covered_by, publication.name))
        core::add_all(event.context.publications, {publication.name});
  translation.send(event, tables);
}

void follow_translating_publications() {
  if (catalog::translating(*catalog::publications()).empty()) return forget_all();
  renew_if_outdated();
  const bool is_first = is_unprepared();
  note_everything();
  finish_translation(!is_first);
  const std::string count = pg::query_column("SELECT count(*) FROM ddlrepl.untranslated").at(0);
  if (is_first && count != "0")
    pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                         .text = "some objects (" + count + ") are not translated for PostgreSQL subscribers",
                         .hint = "They are listed in ddlrepl.untranslated."});
}

}  // namespace ddlrepl::translate
