#include "subscription/foreign_keys.hpp"

#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "subscription/following.hpp"
#include "subscription/notes.hpp"
#include "subscription/stale.hpp"
#include "subscription/whose_rows.hpp"
#include "subscription/window.hpp"

extern "C" {
#include "commands/comment.h"
#include "commands/trigger.h"
#include "utils/fmgrprotos.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr int kFirstWithUnvalidatedPartitionedKeys = 18;

const FormData_pg_constraint* constraint(Oid oid) { return pg::cached<Form_pg_constraint>(CONSTROID, oid); }

std::string array_of(const std::vector<Oid>& oids) {
  core::Strings numbers;
  for (Oid oid : oids) numbers.push_back(std::to_string(oid));
  return '{' + core::join(numbers, ",") + '}';
}

bool gets_rows_again(const core::TableChange& table) {
  // Without its columns, a table is only emptied, and no event ends its rows.
  return table.resent && !table.columns.empty() && core::overlap(table.covered_by, publications_of(my_subscription()));
}

// A key has a copy for each partition of its table, and those have the rows. It also has one for each partition of the
// referenced table, which says nothing by itself.
bool is_valid_key_on_rows(Oid oid) {
  const auto* key = constraint(oid);
  return key != nullptr && key->contype == CONSTRAINT_FOREIGN && key->convalidated &&
         PG(get_rel_relkind(key->conrelid)) == RELKIND_RELATION &&
         (!OidIsValid(key->conparentid) || constraint(key->conparentid)->conrelid != key->conrelid);
}

// As the server does it: with one query if the owner may read both tables, and otherwise row by row.
void check_rows(const FormData_pg_constraint& key) {
  const pg::OpenRelation table(key.conrelid, AccessShareLock);
  const pg::OpenRelation referenced(key.confrelid, AccessShareLock);
  const pg::Role owner(table->rd_rel->relowner, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  const pg::Settings undone_afterwards;
  const pg::FreshSnapshot snapshot;
  Trigger trigger{};
  trigger.tgname = const_cast<char*>(NameStr(key.conname));
  trigger.tgenabled = TRIGGER_FIRES_ON_ORIGIN;
  trigger.tgisinternal = true;
  trigger.tgconstrrelid = key.confrelid;
  trigger.tgconstrindid = key.conindid;
  trigger.tgconstraint = key.oid;
  if (PG(RI_Initial_Check(&trigger, table.get(), referenced.get()))) return;
  rows::for_each_row(table, [&](TupleTableSlot* row) {
    pg::guarded([&] {
      TriggerData data{};
      data.type = T_TriggerData;
      data.tg_event = TRIGGER_EVENT_INSERT | TRIGGER_EVENT_ROW;
      data.tg_relation = table.get();
      data.tg_trigtuple = ExecFetchSlotHeapTuple(row, false, nullptr);
      data.tg_trigslot = row;
      data.tg_trigger = &trigger;
      auto* call = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(0)));
      call->context = reinterpret_cast<Node*>(&data);
      RI_FKey_check_ins(call);
    });
    return true;
  });
}

void mark_not_valid(Oid oid) {
  const pg::OpenRelation catalog(ConstraintRelationId, RowExclusiveLock);
  pg::guarded([&] {
    HeapTuple row = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(oid));
    pg::form<Form_pg_constraint>(row)->convalidated = false;
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CacheInvalidateRelcacheByRelid(pg::form<Form_pg_constraint>(row)->conrelid);
    CommandCounterIncrement();
  });
}

void drop_key(Oid oid) {
  const ObjectAddress address{ConstraintRelationId, oid, 0};
  PG(performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL));
  PG(CommandCounterIncrement());
}

// Stops claiming that the key holds.
void give_up(Oid oid) {
  std::vector<Oid> line{oid};
  while (OidIsValid(constraint(line.back())->conparentid)) line.push_back(constraint(line.back())->conparentid);
  const auto* whole = constraint(line.back());
  const bool drops = line.size() > 1 && pg::compat::kMajor < kFirstWithUnvalidatedPartitionedKeys;
  pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                       .text = "foreign key " + pg::quoted(NameStr(whole->conname)) + " of table " +
                               pg::quoted(pg::name_of(whole->conrelid).text()) + " does not hold here, and is " +
                               (drops ? "dropped" : "marked NOT VALID")});
  const pg::FreshSnapshot snapshot;
  if (drops) return drop_key(line.back());
  for (Oid member : line) mark_not_valid(member);
}

void check_key(Oid oid, bool approved) {
  if (!is_valid_key_on_rows(oid)) return;
  const auto* key = constraint(oid);
  const auto is_uncopied = [](Oid table) { return whose_rows(table) == Rows::uncopied; };
  if (is_uncopied(key->conrelid) || std::ranges::any_of(rows::storing_tables(key->confrelid), is_uncopied))
    return add_note(my_subscription().oid, NoteKind::unchecked_key, {oid});
  if (!rows::has_rows(key->conrelid)) return;
  const auto check = [&] { run_past_stale_rows({key->conrelid}, [&] { check_rows(*key); }); };
  try {
    approved ? pg::in_subtransaction(check) : check();
  } catch (pg::Error& error) {
    if (error.data().sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION) throw;
    if (approved) return give_up(oid);
    error.set_hint(
        "Add the missing rows on this subscriber or delete those that need them, or call ddlrepl.approve to "
        "have the key NOT VALID here.");
    throw;
  }
}

// The keys by which this node's own tables reference those whose rows are replaced.
std::vector<Oid> own_keys_to_resent_tables(const core::Context& context) {
  std::vector<Oid> tables;
  for (const core::TableChange& table : context.tables())
    if (const Oid oid = gets_rows_again(table) ? pg::find_relation(table.name) : InvalidOid)
      for (Oid member : pg::with_ancestors(oid)) tables.push_back(member);
  std::vector<Oid> keys;
  for (const core::Strings& key :
       pg::query("SELECT oid, conrelid FROM pg_constraint WHERE confrelid = ANY ($1::oid[])", {array_of(tables)}))
    if (whose_rows(pg::to_oid(key[1])) == Rows::own) keys.push_back(pg::to_oid(key[0]));
  return keys;
}

// Returns whether the statement adds a foreign key.
bool skip_checks_of_keys(const AlterTableStmt* statement) {
  bool found = false;
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(statement->cmds))
    if (auto* key = AS(Constraint, command->def); key != nullptr && key->contype == CONSTR_FOREIGN)
      found = key->skip_validation = true;
  return found;
}

}  // namespace

void check_postponed_keys() {
  for (const Note& note : notes_of(my_subscription().oid, NoteKind::unchecked_key)) {
    remove_note(note);
    try {
      check_key(note.object, false);
    } catch (pg::Error& error) {
      if (error.data().sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION)
        error.set_hint(
            "Add the missing rows on this subscriber or delete those that need them, or drop the key here and add it "
            "NOT VALID.");
      error.add_context("checking a foreign key that was added while its tables were being copied");
      throw;
    }
  }
}

ForeignKeys::ForeignKeys(const core::Context& context)
    : context_(context), rows_follow_(std::ranges::any_of(context.tables(), gets_rows_again)) {}

// A change of type makes the keys that reference the column again, and nothing keeps the server from checking those.
void ForeignKeys::set_aside_keys_on(Oid table, const std::string& column) {
  const char* sql = R"(
    SELECT c.oid, conrelid, conname,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(c.oid))
    FROM pg_constraint c JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey)
    WHERE confrelid = ANY ($1::oid[]) AND conrelid <> ALL ($1::oid[]) AND attname = $2::name
      AND convalidated AND conparentid = 0)";
  for (const core::Strings& row : pg::query(sql, {array_of(pg::with_descendants(table)), column})) {
    if (!rows::stores_rows(pg::to_oid(row[1]))) continue;
    Key& key = set_aside_.emplace_back(Key{pg::to_oid(row[1]), row[2], row[3], std::nullopt});
    if (const char* comment = PG(GetComment(pg::to_oid(row[0]), ConstraintRelationId, 0))) key.comment = comment;
    drop_key(pg::to_oid(row[0]));
  }
}

void ForeignKeys::before_statement(Node* tree) {
  const auto* alter = AS(AlterTableStmt, tree);
  if (alter == nullptr) return;
  has_skipped_checks_ |= skip_checks_of_keys(alter);
  const Oid table = rows_follow_ ? pg::find_relation(alter->relation) : InvalidOid;
  const auto commands = pg::items<AlterTableCmd>(alter->cmds);
  // With CASCADE, the statement may be meant to drop such a key.
  if (!pg::is_table(table) || std::ranges::count(commands, DROP_CASCADE, &AlterTableCmd::behavior) > 0) return;
  for (const AlterTableCmd* command : commands)
    if (command->subtype == AT_AlterColumnType) set_aside_keys_on(table, command->name);
}

// Like the server, this makes the keys again whoever owns their tables. No user's code runs, since no row is read.
void ForeignKeys::after_statement() {
  for (const Key& key : std::exchange(set_aside_, {})) {
    const pg::OwnSettings settings;
    const pg::Role superuser(BOOTSTRAP_SUPERUSERID);
    Node* tree = pg::parse(key.sql).at(0)->stmt;
    skip_checks_of_keys(AS(AlterTableStmt, tree));
    pg::run_utility(tree, key.sql.c_str(), 0, 0);
    PG(CommandCounterIncrement());
    if (key.comment)
      PG(CreateComments(get_relation_constraint_oid(key.table, key.name.c_str(), false), ConstraintRelationId, 0,
                        key.comment->c_str()));
  }
}

void ForeignKeys::check(const std::vector<ObjectAddress>& created, bool approved) const {
  if (!has_skipped_checks_ && !rows_follow_) return;
  std::set<Oid> keys;
  for (const ObjectAddress& object : created)
    if (object.classId == ConstraintRelationId) keys.insert(object.objectId);
  if (rows_follow_)
    for (Oid key : own_keys_to_resent_tables(context_)) keys.insert(key);
  const auto check_all = [keys](bool may_give_up) {
    for (Oid key : keys) check_key(key, may_give_up);
  };
  rows_follow_ ? when_rows_have_arrived(check_all) : check_all(approved);
}

}  // namespace ddlrepl::subscription
