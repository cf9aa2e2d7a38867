// The stock PostgreSQL that follows a Babelfish server.
#pragma once

namespace ddlrepl::replay {

// Stops replay if this server cannot take translated events.
void check_takes_translation();

}  // namespace ddlrepl::replay
