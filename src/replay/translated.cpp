#include "replay/translated.hpp"

#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {
namespace {

constexpr int kOldestMajor = 15;  // for NULLS NOT DISTINCT

}  // namespace

void check_takes_translation() {
  if (pg::compat::kMajor < kOldestMajor || dialect::current().can_translate())
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "this subscription's publication translates T-SQL for stock PostgreSQL " +
                      std::to_string(kOldestMajor) + " or later",
              .hint = "Subscribe from such a server.  A Babelfish subscriber needs a publication without translate."});
}

}  // namespace ddlrepl::replay
