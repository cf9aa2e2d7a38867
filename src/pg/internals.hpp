// Whatever leans on a private part of the server tests it first, and stops here if it is not as expected.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg {

inline void require_internals(bool as_expected, std::string_view otherwise) {
  if (!as_expected)
    fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
          .text = "ddlrepl does not support this build of the server: " + std::string(otherwise),
          .hint = "Install a version of ddlrepl that supports it, or go back to the server that worked.  Check also "
                  "whether another preloaded library is the cause."});
}

}  // namespace ddlrepl::pg
