#include "rows/views.hpp"

#include "catalog/bare_columns.hpp"
#include "catalog/outbox.hpp"
#include "core/harmless_functions.hpp"
#include "dialect/dialect.hpp"
#include "pg/columns.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"
#include "rows/settings.hpp"
#include "rows/text_form.hpp"
#include "store/bridge.hpp"
#include "store/extension.hpp"

extern "C" {
#include "commands/proclang.h"
#include "rewrite/prs2lock.h"
}

namespace ddlrepl::rows {
namespace {

constexpr std::size_t kBytesPerEvent = std::size_t{1} << 20;

bool may_read_anything(Oid function, void*) {
  return function >= FirstNormalObjectId ||
         (func_volatile(function) != PROVOLATILE_IMMUTABLE && !core::is_harmless(get_func_name(function)));
}

// Plain server code, for use inside a guard. Adds the relations that a query names to the List in `context`, and
// returns true if it may read others too.
bool find_sources(Node* node, void* context) {
  if (node == nullptr) return false;
  if (auto* query = AS(Query, node)) return pg::compat::walk_query(query, find_sources, context);
  if (auto* entry = AS(RangeTblEntry, node)) {
    auto* sources = static_cast<List**>(context);
    if (entry->rtekind == RTE_RELATION) *sources = lappend_oid(*sources, entry->relid);
    return false;
  }
  const bool is_cast_by_text = IsA(node, CoerceViaIO);
  return (!is_cast_by_text && check_functions_in_node(node, may_read_anything, nullptr)) ||
         pg::compat::walk(node, find_sources, context);
}

bool carries_rows(const catalog::Publication& publication, Oid table) {
  return publication.covers(table) && publication.inserts && publication.updates;
}

// What has been read of a table is known only if the statement's own queries have read it.
bool leaves_out_values(const catalog::Publication& publication, Oid view, Oid table, const Reads* reads) {
  if (!catalog::listing_for(publication, table).filter.empty()) return true;
  if (catalog::bare_columns(publication, table).empty()) return false;
  const auto relations = reads == nullptr ? std::nullopt : reads->relations();
  return !relations || !reads->unsent_column(publication, view).empty() ||
         std::ranges::none_of(catalog::family_of(table), [&](Oid member) { return relations->contains(member); }) ||
         std::ranges::any_of(*relations,
                             [&](Oid one) { return one != view && PG(get_rel_relkind(one)) == RELKIND_MATVIEW; });
}

// The tables that the view reads, directly or through other views. Nothing if they cannot all be told.
std::optional<std::set<Oid>> tables_read_by(Oid view) {
  std::set<Oid> tables;
  std::set<Oid> seen;
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const Oid relation = pending.back();
    pending.pop_back();
    if (!seen.insert(relation).second) continue;
    const pg::OpenRelation open(relation, AccessShareLock);
    if (open->rd_rel->relkind != RELKIND_VIEW && open->rd_rel->relkind != RELKIND_MATVIEW) {
      for (Oid member : pg::with_descendants(relation)) tables.insert(member);
      continue;
    }
    List* sources = NIL;
    for (int i = 0; open->rd_rules != nullptr && i < open->rd_rules->numLocks; i++)
      if (const RewriteRule* rule = open->rd_rules->rules[i]; rule->event == CMD_SELECT)
        if (PG(find_sources(static_cast<Node*>(copyObjectImpl(rule->actions)), &sources))) return std::nullopt;
    for (Oid source : pg::oids(sources)) pending.push_back(source);
  }
  return tables;
}

bool may_hold_bare_values(const catalog::Publication& publication, Oid view) {
  if (!publication.is_partial()) return false;
  std::optional<std::set<Oid>> tables = tables_read_by(view);
  if (!tables) {
    tables.emplace();
    for (const std::string& table : pg::query_column("SELECT prrelid FROM pg_publication_rel WHERE prpubid = $1::oid",
                                                     {std::to_string(publication.oid)}))
      tables->insert(pg::to_oid(table));
  }
  return std::ranges::any_of(*tables, [&](Oid table) { return !catalog::bare_columns(publication, table).empty(); });
}

// The tables from which the view's present rows have come. Nothing if they cannot all be told.
std::optional<std::set<Oid>> tables_seen(Oid view, const Reads& reads) {
  const auto relations = reads.relations();
  if (!relations) return std::nullopt;
  std::set<Oid> tables;
  for (Oid relation : *relations) {
    // A view's own query is part of the plan. A table that is gone has held only what this statement put there.
    const char kind = PG(get_rel_relkind(relation));
    if (relation == view || kind == RELKIND_VIEW || kind == '\0') continue;
    auto behind = tables_read_by(relation);
    if (!behind) return std::nullopt;
    tables.merge(*behind);
  }
  return tables;
}

std::optional<std::set<Oid>> sources_of(Oid view, const Reads* reads) {
  auto tables = tables_read_by(view);
  return tables || reads == nullptr ? tables : tables_seen(view, *reads);
}

// A subscriber cannot read back the name of an object that it lacks, nor the text of one of the server's inner types.
bool travels_as_text(Oid view) {
  for (const auto& column : pg::columns_of(pg::OpenRelation(view, AccessShareLock)))
    for (const pg::TypeUse& use : pg::types_within({column.atttypid}))
      if (pg::names_an_object(use.type) || !dialect::current().survives_as_text(use.type) ||
          pg::is_inner_type(use.type))
        return false;
  return true;
}

}  // namespace

void Reads::note_query(const PlannedStmt* plan) {
  has_workers_ |= plan->parallelModeNeeded;
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(plan->rtable))
    if (entry->rtekind == RTE_RELATION) relations_.insert(entry->relid);
  for (const auto& [table, column] : pg::compat::columns_read_by(plan)) columns_[table].insert(column);
}

// A function in SQL or PL/pgSQL reads only through queries and other functions, but a parallel worker's are not seen.
std::optional<std::set<Oid>> Reads::relations() const {
  const Oid plpgsql = PG(get_language_oid("plpgsql", true));
  const auto may_read_unseen = [&](Oid oid) {
    const auto* function = pg::cached<Form_pg_proc>(PROCOID, oid);
    if (function == nullptr) return true;
    if (oid < FirstNormalObjectId) return PG(may_read_anything(oid, nullptr));
    if (function->prolang == SQLlanguageId || function->prolang == plpgsql)
      return has_workers_ && function->proparallel == PROPARALLEL_SAFE;
    return function->prokind != PROKIND_AGGREGATE && function->provolatile != PROVOLATILE_IMMUTABLE;
  };
  return std::ranges::any_of(functions_, may_read_unseen) ? std::nullopt : std::optional(relations_);
}

std::string Reads::unsent_column(const catalog::Publication& publication, Oid filled) const {
  for (const auto& [table, numbers] : columns_) {
    const Oid oid = table;  // clang 14 cannot capture a structured binding.
    if (oid != filled && PG(get_rel_relkind(oid)) == RELKIND_MATVIEW && may_hold_bare_values(publication, oid))
      return "materialized view " + pg::quoted(pg::name_of(oid).text()) + ", which may hold values";
    if (!pg::is_table(oid)) continue;
    for (const std::string& column : catalog::bare_columns(publication, oid))
      if (numbers.contains(0) || numbers.contains(PG(get_attnum(oid, column.c_str()))))
        return "column " + pg::quoted(column) + " of table " + pg::quoted(pg::name_of(oid).text()) +
               ", which has values";
  }
  return "";
}

bool may_send_view_rows(Oid view, const catalog::Publications& publications, const Reads* reads) {
  if (!sends_view_rows() || PG(get_rel_relkind(view)) != RELKIND_MATVIEW || !travels_as_text(view)) return false;
  // One that has no filter on the bridge receives the events of the others too.
  std::vector<const catalog::Publication*> partial;
  for (const catalog::Publication& publication : publications)
    if (!publication.all_tables && publication.has_bridge() &&
        (publication.in_scope({PG(get_rel_namespace(view)), view}) ||
         !PG(pg::compat::is_filtered(publication.oid, store::bridge_table()))))
      partial.push_back(&publication);
  if (partial.empty()) return true;
  const auto tables = sources_of(view, reads);
  return tables && std::ranges::all_of(partial, [&](const catalog::Publication* publication) {
           return std::ranges::all_of(*tables, [&](Oid table) {
             return carries_rows(*publication, table) && !leaves_out_values(*publication, view, table, reads);
           });
         });
}

bool reads_unsent_values(Oid view, const catalog::Publication& publication, const Reads& reads) {
  const auto tables = sources_of(view, &reads);
  return tables && std::ranges::all_of(*tables, [&](Oid table) { return carries_rows(publication, table); }) &&
         std::ranges::any_of(*tables, [&](Oid table) { return leaves_out_values(publication, view, table, &reads); });
}

void send_view_rows(Oid view, const core::PublicationNames& audience) {
  const core::Strings columns = pg::column_names(view);
  core::Event event =
      catalog::start_bookkeeping("rows of materialized view " + pg::name_of(view).text(), core::ViewRows{columns});
  event.context.publications = audience;
  std::string text;
  // Sends whole events while at least that many bytes are waiting.
  const auto flush = [&](std::size_t at_least) {
    std::size_t sent = 0;
    while (text.size() - sent >= at_least) {
      const pg::Scratch memory;
      const auto available = static_cast<int>(std::min(text.size() - sent, kBytesPerEvent + MAX_MULTIBYTE_CHAR_LEN));
      const int length = PG(pg_mbcliplen(text.c_str() + sent, available, kBytesPerEvent));
      std::get<core::ViewRows>(event.context.body).text = text.substr(sent, length);
      store::send_rows(event);
      sent += length;
    }
    text.erase(0, sent);
  };
  const PortableText settings;
  const pg::OpenRelation open(view, AccessShareLock);
  ColumnWriter writer(open, columns);
  for_each_row(open, [&](TupleTableSlot* row) {
    writer.append(text, row);
    flush(kBytesPerEvent);
    return true;
  });
  flush(1);
}

void discard_event(const core::Event& event) {
  const pg::FreshSnapshot snapshot;
  const pg::OpenRelation bridge(store::bridge_table(), RowExclusiveLock);
  pg::Scan scan(bridge, pg::replica_identity_index(bridge),
                {{1, F_INT8EQ, Int64GetDatum(event.id)}, {2, F_TEXTEQ, pg::to_text(event.origin)}});
  HeapTuple row = scan.next();
  if (row == nullptr) return;
  // pgoutput drops a delete that was logged without its key. Subscribers never store the event, so on 18 they would
  // report each delete as a conflict.
  const pg::Swap<char> no_key(bridge->rd_rel->relreplident, REPLICA_IDENTITY_NOTHING);
  PG(simple_heap_delete(bridge.get(), &row->t_self));
}

}  // namespace ddlrepl::rows
