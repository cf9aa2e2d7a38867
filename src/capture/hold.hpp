// Lets `ddlrepl clone` hold DDL back while it takes a snapshot and reads the schema.
#pragma once

namespace ddlrepl::capture {

void wait_while_held();

}  // namespace ddlrepl::capture
