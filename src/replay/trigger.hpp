// The replica trigger on ddlrepl.ddl_events: from an arriving row to its line in ddlrepl.replay_log.
#pragma once

namespace ddlrepl::replay {

void initialize();

}  // namespace ddlrepl::replay
