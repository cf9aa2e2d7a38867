// Compares the objects that a statement created on the two sides.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::core {

struct Mismatch {
  std::size_t expected;               // the publisher's object, which replay did not create
  std::optional<std::size_t> actual;  // what replay created in its place, if only the name differs
};

std::vector<Mismatch> mismatches(const std::vector<Object>& expected, const std::vector<Object>& actual);

}  // namespace ddlrepl::core
