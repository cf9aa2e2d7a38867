#include "catalog/identity.hpp"

#include "catalog/keys.hpp"
#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/compat_rows.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/partition.h"
#include "commands/tablecmds.h"
}

namespace ddlrepl::catalog {
namespace {

// The table's row in ddlrepl.keyless_tables: whether ddlrepl manages its identity.
std::optional<bool> mark_of(Oid table, bool remove = false) {
  const pg::OpenRelation marks(store::own_relation("keyless_tables"), remove ? RowExclusiveLock : AccessShareLock);
  pg::Scan scan(marks, pg::replica_identity_index(marks), {{1, F_OIDEQ, ObjectIdGetDatum(table)}});
  HeapTuple row = scan.next();
  if (row == nullptr) return std::nullopt;
  const bool managed = DatumGetBool(marks.field(row, 2).value());
  if (remove) {
    PG(CommandCounterIncrement());
    PG(simple_heap_delete(marks.get(), &row->t_self));
  }
  return managed;
}

void mark(Oid table, bool managed) {
  forget_identity(table);
  pg::OpenRelation(store::own_relation("keyless_tables"), RowExclusiveLock)
      .insert({ObjectIdGetDatum(table), BoolGetDatum(managed)});
}

char identity_of(Oid table) { return pg::cached<Form_pg_class>(RELOID, table)->relreplident; }

// Invalid if the identity is not an index, or if that index is gone.
Oid identity_index(Oid table) {
  if (identity_of(table) != REPLICA_IDENTITY_INDEX) return InvalidOid;
  // The server's own answer would leave out the index of a partitioned table that is not valid yet.
  const pg::OpenRelation open(table, pg::lock_to_look_at(table));
  for (Oid index : pg::oids(PG(RelationGetIndexList(open.get()))))
    if (PG(get_index_isreplident(index))) return index;
  return InvalidOid;
}

bool has_lost_index(Oid table) {
  return identity_of(table) == REPLICA_IDENTITY_INDEX && !OidIsValid(identity_index(table));
}

struct Choice {
  char identity = REPLICA_IDENTITY_DEFAULT;
  Oid index = InvalidOid;

  bool operator==(const Choice&) const = default;
};

// ALTER TABLE would check the current role's privileges.
void set_identity(Oid table, const Choice& choice, LOCKMODE lock = AccessExclusiveLock) {
  const pg::OpenRelation open(table, lock);
  const pg::OpenRelation classes(RelationRelationId, RowExclusiveLock);
  const pg::OpenRelation indexes(IndexRelationId, RowExclusiveLock);
  const std::vector<Oid> candidates = pg::oids(PG(RelationGetIndexList(open.get())));
  pg::guarded([&] {
    HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
    pg::form<Form_pg_class>(row)->relreplident = choice.identity;
    CatalogTupleUpdate(classes.get(), &row->t_self, row);
    for (Oid index : candidates) {
      row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
      const bool chosen = index == choice.index;
      if (std::exchange(pg::form<Form_pg_index>(row)->indisreplident, chosen) != chosen)
        CatalogTupleUpdate(indexes.get(), &row->t_self, row);
    }
    CommandCounterIncrement();
  });
}

const FormData_pg_index* primary_key_of(Oid table) {
  const pg::OpenRelation open(table, pg::lock_to_look_at(table));
  PG(list_free(RelationGetIndexList(open.get())));
  return OidIsValid(open->rd_pkindex) ? pg::cached<Form_pg_index>(INDEXRELID, open->rd_pkindex) : nullptr;
}

bool has_key(Oid table) {
  const auto* key = primary_key_of(table);
  return key != nullptr && key->indimmediate && !has_generated_column(*key);
}

// A subscriber searches by its primary key even under FULL, unless the dialect hides that.
bool has_key_that_is_not_sent(Oid table) {
  const auto* key = primary_key_of(table);
  return key != nullptr && key->indimmediate && has_generated_column(*key) && !dialect::current().has_computed_keys();
}

using Updating = std::vector<const Publication*>;  // those that carry a table's updates or deletes

Updating updating_of(Oid table, const Publications& publications) {
  Updating updating;
  for (const Publication& publication : publications)
    if (publication.captures && (publication.updates || publication.deletes) && publication.covers(table))
      updating.push_back(&publication);
  return updating;
}

// A subscriber finds the partition of a row that is sent under its root's name by the columns of the partition key. Of
// an old row, only the key is sent. With a key that lacks such a column, it would look in the wrong partition.
struct Misrouting {
  Oid root;
  std::string column;
};

std::optional<Misrouting> misrouting_by(const FormData_pg_index* key, Oid table, const Updating& updating) {
  if (key == nullptr || PG(get_rel_relkind(table)) != RELKIND_RELATION) return std::nullopt;
  for (const Publication* publication : updating) {
    const Oid root = published_as(*publication, table);
    for (Oid below = table; below != root;) {
      below = PG(get_partition_parent(below, true));
      for (const std::string& column : partition_key_columns(below))
        if (!core::contains(columns_of_key(*key), column)) return Misrouting{root, column};
    }
  }
  return std::nullopt;
}

// Null under FULL, and without a key.
const FormData_pg_index* key_that_is_sent(Oid table) {
  if (identity_of(table) == REPLICA_IDENTITY_DEFAULT) return has_key(table) ? primary_key_of(table) : nullptr;
  const Oid index = identity_index(table);
  return OidIsValid(index) ? pg::cached<Form_pg_index>(INDEXRELID, index) : nullptr;
}

// If the root has no identity, a subscriber stops at the first such row by itself.
void refuse_misrouting(Oid table, const Publications& publications) {
  if (!PG(get_rel_relispartition(table))) return;
  const auto fault = misrouting_by(key_that_is_sent(table), table, updating_of(table, publications));
  if (!fault || lacks_identity(fault->root)) return;
  pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
            .text = "cannot replicate partition " + pg::quoted(pg::name_of(table).text()) +
                    ", whose replica identity lacks column " + pg::quoted(fault->column),
            .hint = "Give it a replica identity with all the columns of the partition key, or turn "
                    "publish_via_partition_root off.",
            .detail = "A subscriber would look for its rows in another partition of table " +
                      pg::quoted(pg::name_of(fault->root).text()) + ", and lose updates and deletes."});
}

// Why FULL would not let the table be updated; empty if it would.
std::string obstacle(Oid table, const Updating& updating) {
  if (has_key_that_is_not_sent(table)) return "Its primary key has a generated column";
  if (const std::string column = column_without_equality(table); !column.empty() && !has_key(table))
    return "The type of column " + pg::quoted(column) + " has no equality operator";
  const pg::OpenRelation open(table, pg::lock_to_look_at(table));
  for (const Publication* publication : updating) {
    if (!listing_for(*publication, table).columns.empty())
      return "Publication " + pg::quoted(publication->name) + " has a column list for it";
    if (PG(pg::compat::full_identity_needs_generated_columns(open.get(), publication->oid)))
      return "Publication " + pg::quoted(publication->name) + " leaves out its generated columns";
  }
  return "";
}

// The server requires that a column list has all of the identity's columns, and that a row filter reads no others.
bool suits(const UniqueKey& key, Oid table, const Publication& publication) {
  const auto includes = [](const core::Strings& all, const core::Strings& some) {
    return std::ranges::all_of(some, [&](const std::string& name) { return core::contains(all, name); });
  };
  const pg::compat::Listing listing = listing_for(publication, table);
  return (key.is_inherited || published_as(publication, table) == table) &&
         (listing.columns.empty() || includes(listing.columns, key.columns)) &&
         includes(key.columns, listing.filtered_columns);
}

// The present index stays for as long as it suits.
Oid suitable_index(Oid table, const Updating& updating) {
  Oid best = InvalidOid;
  for (const UniqueKey& key : unique_keys(table))
    if (std::ranges::all_of(updating, [&](const Publication* one) { return suits(key, table, *one); }) &&
        (!OidIsValid(best) || key.index == identity_index(table)))
      best = key.index;
  return best;
}

void warn(Oid table, const std::string& consequence, const std::string& detail) {
  const bool knows_the_term = !dialect::current().has_no_replica_identity();
  pg::report(WARNING, {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                       .text = "table " + pg::quoted(pg::name_of(table).text()) + " has no key" +
                               (knows_the_term ? " to serve as its replica identity" : "") + ", so " + consequence,
                       .hint = "Add a primary key, or a unique index on NOT NULL columns.",
                       .detail = detail});
}

// A partition that has a key takes updates as it is, and FULL must not make another publication reject them.
Updating with_neighbours(Oid table, Updating updating, const Publications& publications) {
  if (has_key(table))
    for (const Publication& publication : publications)
      if (!publication.captures && (publication.updates || publication.deletes) && publication.covers(table))
        updating.push_back(&publication);
  return updating;
}

Choice choose(Oid table, const Updating& ours, const Publications& publications) {
  if (has_key(table) && !misrouting_by(primary_key_of(table), table, ours)) return {};
  const Updating updating = with_neighbours(table, ours, publications);
  const std::string why_not_full = obstacle(table, updating);
  if (why_not_full.empty()) return {REPLICA_IDENTITY_FULL};
  if (const Oid index = suitable_index(table, updating); OidIsValid(index)) return {REPLICA_IDENTITY_INDEX, index};
  if (!updating.empty() && !has_key(table))
    warn(table,
         has_key_that_is_not_sent(table) ? "UPDATE and DELETE fail, here or on subscribers"
                                         : "it rejects UPDATE and DELETE",
         why_not_full +
             ", so REPLICA IDENTITY FULL cannot stand in for one.  An index can, if each column list has its "
             "columns and no row filter reads any others.");
  return {};
}

void manage_identity(Oid table, const Publications& publications, bool was_published, core::TableChange& entry) {
  const Updating updating = updating_of(table, publications);
  const Choice before{identity_of(table), identity_index(table)};
  const std::optional<bool> managed = mark_of(table);
  const bool has_none = has_lost_index(table) || lacks_identity(table);
  const bool misroutes =
      before.identity == REPLICA_IDENTITY_DEFAULT && misrouting_by(key_that_is_sent(table), table, updating);
  if (managed != true && !misroutes && (updating.empty() || !has_none || managed == false)) return;

  const Choice choice = choose(table, updating, publications);
  // A table that is marked and has the default identity has had its index released.
  const bool released = managed == true && before.identity == REPLICA_IDENTITY_DEFAULT;
  if (choice == before && !released) return;
  // CREATE UNIQUE INDEX, and DROP INDEX CONCURRENTLY, must not end by blocking the table's readers.
  if (choice != before)
    set_identity(table, choice, was_published && has_none ? ShareUpdateExclusiveLock : AccessExclusiveLock);
  choice.identity == REPLICA_IDENTITY_DEFAULT ? forget_identity(table) : mark(table, true);
  entry.identity_released |= released || OidIsValid(before.index);
  entry.identity_index = OidIsValid(choice.index) ? pg::name_of(choice.index).name : "";
  entry.identity = choice.identity == REPLICA_IDENTITY_FULL    ? core::Identity::full
                   : choice.identity == REPLICA_IDENTITY_INDEX ? core::Identity::index
                                                               : core::Identity::key;
}

// The columns that a subcommand allows to be null.
core::Strings columns_made_nullable(const AlterTableStmt* statement, [[maybe_unused]] Oid table) {
  core::Strings columns;
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(statement->cmds)) {
    if (command->subtype == AT_DropNotNull) columns.emplace_back(command->name);
    if (command->subtype != AT_DropConstraint) continue;
    if (const auto column = pg::compat::column_of_not_null_constraint(table, command->name))
      columns.emplace_back(PG(get_attname(table, *column, false)));
  }
  return columns;
}

}  // namespace

bool has_managed_identity(Oid table) { return identity_of(table) == REPLICA_IDENTITY_FULL && mark_of(table) == true; }

bool has_default_identity(Oid table) { return identity_of(table) == REPLICA_IDENTITY_DEFAULT; }

bool lacks_identity(Oid table) { return identity_of(table) == REPLICA_IDENTITY_DEFAULT && !has_key(table); }

bool may_be_marked(Oid table) {
  return identity_of(table) == REPLICA_IDENTITY_FULL || identity_of(table) == REPLICA_IDENTITY_INDEX;
}

void assume_identity_managed(Oid table) {
  if (pg::is_table(table) && identity_of(table) == REPLICA_IDENTITY_FULL && !has_key(table)) mark(table, true);
}

void forget_identity(Oid table) { mark_of(table, true); }

void reconcile_identity(Oid table, const Publications& publications, bool was_published, core::TableChange& entry) {
  if (identity_of(table) == REPLICA_IDENTITY_NOTHING) return;
  manage_identity(table, publications, was_published, entry);
  refuse_misrouting(table, publications);
}

bool sends_key_without_partition_key(Oid table, const Publications& publications) {
  return PG(get_rel_relispartition(table)) &&
         misrouting_by(key_that_is_sent(table), table, updating_of(table, publications));
}

void refuse_to_block_updates(const std::string& publication_name) {
  const auto all = publications();
  const auto neighbour = std::ranges::find(*all, publication_name, &Publication::name);
  if (neighbour == all->end() || neighbour->captures || !(neighbour->updates || neighbour->deletes) ||
      std::ranges::none_of(*all, [](const Publication& one) { return one.captures && one.via_root; }))
    return;
  const pg::OpenRelation marks(store::own_relation("keyless_tables"), AccessShareLock);
  pg::Scan scan(marks);
  while (HeapTuple row = scan.next()) {
    const Oid table = DatumGetObjectId(marks.field(row, 1).value());
    if (!PG(get_rel_relispartition(table)) || !has_managed_identity(table) || !neighbour->covers(table) ||
        !has_key(table))
      continue;
    if (const std::string why = obstacle(table, {&*neighbour}); !why.empty())
      pg::fail(
          {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
           .text = "partition " + pg::quoted(pg::name_of(table).text()) + " would reject UPDATE and DELETE",
           .hint = "Give it a primary key with all the columns of the partition key, or publish all its columns.",
           .detail = why + ".  It has REPLICA IDENTITY FULL, since ddlrepl sends its rows under its root's name."});
  }
}

void apply_identity(Oid table, core::Identity identity, const std::string& index_name) {
  if (identity == core::Identity::full) {
    if (identity_of(table) == REPLICA_IDENTITY_DEFAULT || has_lost_index(table))
      set_identity(table, {REPLICA_IDENTITY_FULL});
    if (identity_of(table) == REPLICA_IDENTITY_FULL) mark(table, true);
  } else if (identity == core::Identity::key) {
    if (identity_of(table) == REPLICA_IDENTITY_FULL || has_lost_index(table)) set_identity(table, {});
    forget_identity(table);
  } else if (identity == core::Identity::index) {
    const Oid index = pg::find_relation({pg::name_of(table).schema, index_name});
    // The DBA may have skipped the index. The server then stops at the first update, and says why.
    if (std::ranges::none_of(unique_keys(table), [&](const UniqueKey& key) { return key.index == index; })) return;
    set_identity(table, {REPLICA_IDENTITY_INDEX, index});
    mark(table, true);
  } else if (identity == core::Identity::chosen) {
    lacks_identity(table) ? mark(table, false) : forget_identity(table);
  }
}

void release_identity_index(Oid table) {
  if (identity_of(table) == REPLICA_IDENTITY_INDEX) set_identity(table, {});
}

void release_identities_for(AlterTableStmt* statement) {
  if (!pg::has_subcommand(reinterpret_cast<Node*>(statement), {AT_DropNotNull, AT_DropConstraint})) return;
  // The statement's own first step: the same lock, after the same privilege check.
  const Oid top = PG(AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds)));
  if (!pg::is_table(top)) return;
  const core::Strings columns = columns_made_nullable(statement, top);
  if (columns.empty()) return;
  for (Oid table : statement->relation->inh ? pg::with_descendants(top) : std::vector<Oid>{top}) {
    if (!pg::is_table(table) || !OidIsValid(identity_index(table)) || mark_of(table) != true) continue;
    for (const UniqueKey& key : unique_keys(table))
      if (key.index == identity_index(table) && core::overlap(key.columns, columns)) release_identity_index(table);
  }
}

}  // namespace ddlrepl::catalog
