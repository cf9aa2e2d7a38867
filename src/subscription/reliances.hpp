// What a subscriber works out by itself for a table's rows, and the locales and time zones that this relies on.
#pragma once

#include "core/locale_sample.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// A collation in one of its aspects, or a time zone.
struct Reliance {
  Oid collation = InvalidOid;
  core::LocaleAspect aspect = core::LocaleAspect::encoding;
  std::string zone{};  // Without a collation, an empty name stands for any zone.

  bool operator==(const Reliance&) const = default;
};

// A generated column, or a partition key.
struct Computation {
  std::string description;
  bool is_partition_key = false;
  std::vector<Reliance> reliances{};
};

std::vector<Computation> computations_of(Oid subscription, Oid table);

}  // namespace ddlrepl::subscription
