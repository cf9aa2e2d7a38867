// A password's verifier goes only to the publications that were published with passwords.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// Call this when an event about roles has its audience. A publication without passwords gets the statement without the
// verifier, and leaves the audience if nothing else remains of the statement.
void withhold_passwords(core::Event& event, const Publications& publications);

}  // namespace ddlrepl::catalog
