#include "rows/settings.hpp"

#include <climits>

#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "pg/compat_settings.hpp"

namespace ddlrepl::rows {
namespace {

constexpr int64 kKilobyte = 1024;

bool send_view_rows = true;
int max_resend_kilobytes = -1;

std::string pretty(int64 bytes) { return pg::text_of(PG(DirectFunctionCall1(pg_size_pretty, Int64GetDatum(bytes)))); }

}  // namespace

void define_settings() {
  pg::compat::define_setting(DefineCustomBoolVariable, "ddlrepl.send_view_rows",
                             "Sends the rows of materialized views to subscribers.",
                             "If this is off, subscribers fill the views themselves.", &send_view_rows, send_view_rows,
                             PGC_SUSET, 0, nullptr, nullptr, nullptr);
  pg::compat::define_setting(DefineCustomIntVariable, "ddlrepl.max_resend_size",
                             "Refuses a statement that would send more rows again than this.", "-1 means no limit.",
                             &max_resend_kilobytes, max_resend_kilobytes, -1, INT_MAX, PGC_SUSET, GUC_UNIT_KB, nullptr,
                             nullptr, nullptr);
}

bool sends_view_rows() { return send_view_rows; }

bool has_resend_limit() { return max_resend_kilobytes >= 0; }

bool exceeds_resend_limit(int64 bytes) { return has_resend_limit() && bytes > max_resend_kilobytes * kKilobyte; }

void check_resend_limit(int64 bytes, Oid relation, const std::string& reason) {
  if (!exceeds_resend_limit(bytes)) return;
  const bool is_view = PG(get_rel_relkind(relation)) == RELKIND_MATVIEW;
  pg::fail(
      {.sqlstate = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
       .text = "this statement would send " + pretty(bytes) + " of rows, and ddlrepl.max_resend_size is " +
               pretty(max_resend_kilobytes * kKilobyte),
       .hint = is_view ? "Raise the limit, or turn ddlrepl.send_view_rows off."
                       : "Raise the limit.  Or, for new values, add a column without a default and fill it with "
                         "UPDATE, in batches.",
       .detail = "The rows of " + pg::quoted(pg::name_of(relation).text()) + " would be sent because " + reason + "."});
}

}  // namespace ddlrepl::rows
