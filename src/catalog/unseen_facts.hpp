// What a statement can change in a database's schema without firing an event trigger: CLUSTER marks an index, REINDEX
// moves one or makes it valid, EXPLAIN ANALYZE makes a table or a materialized view, and statements about event
// triggers fire none themselves.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// Only what is unusual makes a fact: an index that is invalid, clustered on or in a tablespace, an event trigger, and a
// relation that is as bare as CREATE TABLE AS leaves it, with no index and no replica identity.
struct UnseenFact {
  enum class Kind : char { invalid = '1', tablespace = '2', clustered = '3', event_trigger = '4', bare = '5' };

  Kind kind;
  Oid object;           // an index's table, the bare relation, or the event trigger
  std::string index{};  // by name, which REINDEX CONCURRENTLY keeps

  auto operator<=>(const UnseenFact&) const = default;
};

using UnseenFacts = std::map<UnseenFact, core::Strings>;  // with their values

UnseenFacts read_relation_facts();
UnseenFacts read_event_trigger_facts();

bool has_relation_fact(Oid relation);

// The index or the bare relation that the fact is about, or InvalidOid if it is gone.
Oid relation_of(const UnseenFact& fact);

// Whether this transaction has written the catalog row that the fact comes from.
bool is_own_change(const UnseenFact& fact);

// Sends the statements that take a subscriber from one value to another. A fact that does not hold has no value.
// Returns false, and sends nothing, if another transaction is using the object.
bool send_fact(const UnseenFact& fact, const core::Strings& before, const core::Strings& now,
               const Publications& publications);

// The statement that creates an index which has become valid. An interrupted DROP INDEX CONCURRENTLY leaves an invalid
// index too, and subscribers still have that one.
std::string index_if_missing(Oid index);

}  // namespace ddlrepl::catalog
