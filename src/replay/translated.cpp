#include "replay/translated.hpp"

#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/hooks.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/untranslated.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "utils/typcache.h"
}

namespace ddlrepl::replay {
namespace {

constexpr int kOldestMajor = 15;  // for NULLS NOT DISTINCT

bool matches_exactly = false;

template <PGFunction kEquals>
Datum equals_exactly(PG_FUNCTION_ARGS) {
  return DirectFunctionCall2Coll(kEquals, C_COLLATION_OID, PG_GETARG_DATUM(0), PG_GETARG_DATUM(1));
}

// The worker takes the equality of a column's type from the type cache. Indexes and expressions do not.
void match_rows_exactly() {
  if (!OidIsValid(pg::find_schema(core::kSupportSchema))) return;
  for (const std::string& type :
       pg::query_column("SELECT oid FROM pg_type WHERE typcategory = 'S' AND typcollation <> 0")) {
    const Oid oid = pg::to_oid(type);
    FmgrInfo& equality = PG(lookup_type_cache(oid, TYPECACHE_EQ_OPR_FINFO))->eq_opr_finfo;
    if (equality.fn_oid == F_TEXTEQ) equality.fn_addr = equals_exactly<texteq>;
    if (equality.fn_oid == F_BPCHAREQ) equality.fn_addr = equals_exactly<bpchareq>;
  }
  matches_exactly = true;
}

// A worker commits a transaction of its own before it applies any row.
void on_transaction(XactEvent event) {
  static bool has_looked = false;
  if (event == XACT_EVENT_PRE_COMMIT && IsLogicalWorker() && MySubscription != nullptr &&
      !std::exchange(has_looked, true))
    pg::entry(match_rows_exactly);
}

}  // namespace

void watch_translated_workers() { pg::listen(pg::Phase::exact_matching, {.transaction = on_transaction}); }

void check_takes_translation() {
  if (pg::compat::kMajor < kOldestMajor || dialect::current().can_translate())
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "this subscription's publication translates T-SQL for stock PostgreSQL " +
                      std::to_string(kOldestMajor) + " or later",
              .hint = "Subscribe from such a server.  A Babelfish subscriber needs a publication without translate."});
}

void after_translation(const core::Translation& translation) {
  store::record_untranslated(translation);
  const auto makes_type = [](const std::string& sql) { return sql.starts_with("CREATE DOMAIN"); };
  if (!matches_exactly || std::ranges::any_of(translation.steps, makes_type)) match_rows_exactly();
}

}  // namespace ddlrepl::replay
