// On Babelfish, a ROWVERSION is the id of the transaction that wrote the row. Each server counts its own transactions,
// so the values would go backwards at a cut-over to a server that has run fewer of them.
#pragma once

#include "cli/connection.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli {

bool has_rowversions(Connection& connection);  // in any table

enum class CutOver { by_switchover, by_any_way };

// Adds a finding if the subscriber's counter is behind. It is an error if advance_rowversions would take too long, and
// otherwise matters only to a cut-over by hand.
void rowversions_go_forward(Findings& findings, Connection& publisher, Connection& subscriber, CutOver cut_over);

// Uses up transaction ids on the subscriber until its next one is above all that the publisher has committed.
void advance_rowversions(Connection& publisher, Connection& subscriber);

}  // namespace ddlrepl::cli
