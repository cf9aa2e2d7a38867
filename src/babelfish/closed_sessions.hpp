// Babelfish keeps the entry of a TDS session that has closed, until another takes its place. It counts that entry as a
// user of the session's last database, and so refuses to rename the database.
#pragma once

namespace ddlrepl::babelfish {

// Removes those entries. `open_session` is the process of a TDS session that is open. Unless its entry is found where
// it is expected, nothing is touched.
void forget_closed_sessions(int open_session);

}  // namespace ddlrepl::babelfish
