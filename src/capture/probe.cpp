// ddlrepl.send_probe, with which the command proves that a subscription follows this database.

#include "capture/unseen.hpp"
#include "catalog/outbox.hpp"
#include "catalog/owner_changes.hpp"
#include "pg/sql.hpp"
#include "rows/views.hpp"
#include "store/bridge.hpp"

namespace ddlrepl::capture {

// The event is written even if it is addressed to nobody, since a subscriber logs what it ignores too.
SQL_FUNCTION(ddlrepl_send_probe) {
  PG(PreventCommandIfReadOnly("ddlrepl.send_probe()"));
  catalog::send_owner_changes(*catalog::publications());
  send_unseen_changes(*catalog::publications());
  core::Event event = catalog::start_bookkeeping("probe", core::Probe{});
  for (const catalog::Publication& publication : *catalog::publications())
    if (publication.captures) event.context.publications.push_back(publication.name);
  store::write_event(event);
  rows::discard_event(event);
  return pg::result_row(fcinfo,
                        {Int64GetDatum(event.id), pg::to_text(event.origin), TimestampTzGetDatum(event.happened_at)});
}

}  // namespace ddlrepl::capture
