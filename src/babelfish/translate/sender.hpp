// Makes a WAL sender print Babelfish's values so that stock PostgreSQL reads them rightly, if it serves a publication
// that translates. The subscription needs no option for that, so none can be forgotten.
#pragma once

namespace ddlrepl::translate {

void watch_senders();

}  // namespace ddlrepl::translate
