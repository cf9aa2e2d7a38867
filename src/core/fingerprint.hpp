// Telling whether two connections lead to the same place.
#pragma once

namespace ddlrepl::core {

// It gives the same text through any connection to the same database of the same running server.
constexpr const char* kFingerprintQuery =
    "SELECT pg_catalog.concat_ws(' ', extract(epoch FROM pg_catalog.pg_postmaster_start_time()), "
    "pg_catalog.current_setting('port'), pg_catalog.current_database())";

}  // namespace ddlrepl::core
