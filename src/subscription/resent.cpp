#include "subscription/resent.hpp"

#include "rows/checksum.hpp"
#include "rows/storage.hpp"
#include "subscription/arriving.hpp"
#include "subscription/following.hpp"
#include "subscription/table_rows.hpp"
#include "subscription/window.hpp"

namespace ddlrepl::subscription {
namespace {

bool can_replace_rows(const core::TableChange& change, Oid table) {
  const Subscription& subscription = my_subscription();
  const auto is_mine_alone = [&](Oid member) {
    return other_followers(subscription.oid, member).empty() &&
           PG(pg_class_aclcheck(member, subscription.owner, ACL_TRUNCATE)) == ACLCHECK_OK;
  };
  return is_mine_alone(table) && std::ranges::all_of(rows::storing_tables(table), is_mine_alone) &&
         rows::count_rows(table) <= change.row_count;
}

// Whether the subscription brings rows into the table, under its name or under that of a relative by partitioning.
bool receives_rows(Oid table) {
  const std::vector<Oid> family = pg::with_descendants_and_ancestors(table);
  return std::ranges::any_of(family, [](Oid member) { return following(my_subscription().oid, member).active(); });
}

}  // namespace

bool computes_values_itself(const std::vector<core::TableChange>& changes) {
  return std::ranges::any_of(changes, [](const core::TableChange& change) {
    if (!change.may_compute || !core::overlap(change.covered_by, publications_of(my_subscription()))) return false;
    const Oid table = pg::find_relation(change.name);
    return pg::is_table(table) && receives_rows(table) && !can_replace_rows(change, table);
  });
}

void await_resent_rows(Oid table) {
  silence_triggers(table);
  for (Oid member : rows::storing_tables(table)) {
    suspend_checks(member);
    expect_table_rows(member);
  }
}

void refuse_resent_rows(Oid partition) {
  handle_arriving_rows(partition, [partition](HeapTuple, TupleTableSlot*) -> HeapTuple {
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "rows that the publisher sends again belong in partition " +
                      pg::quoted(pg::name_of(partition).text()) + ", which only this subscriber has",
              .hint = "Save the rows in it that are your own, and truncate it.",
              .detail = "The partition would hold the publisher's rows twice."});
  });
}

void drop_resent_rows(Oid table) {
  ignore_table_rows();
  // Before version 1.2, a publisher sends the rows as inserts.
  silence_triggers(table);
  for (Oid member : rows::storing_tables(table)) {
    suspend_checks(member);  // Those of domains are made before any trigger fires.
    handle_arriving_rows(member, [](HeapTuple, TupleTableSlot*) -> HeapTuple { return nullptr; });
  }
}

void verify_checksums(const core::RowsEnd& end) {
  for (const core::Checksum& checksum : end.checksums)
    if (const Oid table = pg::find_relation(checksum.table); pg::is_table(table) && receives_rows(table))
      rows::verify(checksum, table);
}

}  // namespace ddlrepl::subscription
