// Telling whether two servers write amounts of the type money alike. The names of their locales say little: C and en_US
// do.
#pragma once

namespace ddlrepl::core {

// It gives two amounts as the session writes them, and the session's setting.
inline constexpr const char* kMoneySampleQuery =
    "SELECT pg_catalog.concat(1234567.891234::pg_catalog.money, ' and ', (-1234567.891234)::pg_catalog.money), "
    "pg_catalog.current_setting('lc_monetary')";

inline constexpr const char* kCureForMoney = "Give both databases the same lc_monetary.";

}  // namespace ddlrepl::core
