// What a worker has to know of a table in order to store its rows faithfully.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

constexpr int kFirstThatSearchesIndexes = 16;

// An index of a table without a key, through which a worker may search.
struct SearchedIndex {
  Oid table;
  Oid index;
  core::Strings columns{};
  bool is_valid = true;
  bool has_generated_column = false;
  AttrNumber hashes_nulls_of = InvalidAttrNumber;  // the column of a hash index, if that may be null
};

// They cover the table's partitions too.
struct TableTraits {
  // Rows that have no key are searched for by all their values.
  std::set<Oid> searched_types{};
  bool has_loose_equality = false;  // In one of those types, different values can be equal.
  std::vector<SearchedIndex> searched_indexes{};

  // The code that storing a row runs, and that the table's owner may have chosen.
  bool has_triggers = false;          // that fire in a worker
  bool has_unhooked_calls = false;    // An expression may depend on the role in a way that no hook hears of.
  bool has_generating_calls = false;  // A generated column calls a user's function.
  bool has_early_calls = false;       // A user's function is called before the table's first trigger.
  std::set<Oid> owners_of_code{};     // the owners of the tables that have such code

  // The server would not let the table's owner store every row: a privilege is lacking, or row security applies.
  bool is_closed_to_owner = false;
};

// It locks no table.
TableTraits read_traits(Oid table);

// These read less.
bool has_rows_without_key(Oid table);
std::vector<SearchedIndex> searched_indexes_of(Oid table);

// In a worker: the same from a cache, or null if ddlrepl leaves the table's rows alone.
std::shared_ptr<const TableTraits> traits_for_rows(Oid table);

// In a worker. Other subscriptions behave as they would without ddlrepl.
bool subscription_takes_events();

}  // namespace ddlrepl::subscription
