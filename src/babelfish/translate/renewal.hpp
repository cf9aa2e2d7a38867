// Brings what an earlier version of ddlrepl has sent up to the present translation.
#pragma once

#include "core/translated_piece.hpp"

namespace ddlrepl::translate {

// A migration leaves an object alone unless the publisher has changed it. This alters the pieces of the whole database
// in `before`, so that it also replaces those that are now written in another way, and whatever stands in their way.
void outdate_changed_pieces(core::Pieces& before, const core::Pieces& after);

}  // namespace ddlrepl::translate
