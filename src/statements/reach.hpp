// How far a statement is going to reach, as far as that is known before it runs. This decides only which locks it
// takes. Whether it is sent is decided afterwards, from what it has done.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::statements {

enum class Reach {
  session,      // It is about temporary objects alone.
  node,         // No subscriber is going to run it, but statements that are sent may rely on what it changes.
  subscribers,  // It may be sent.
};

Reach reach_of(Node* tree, const catalog::Publications& publications);

}  // namespace ddlrepl::statements
