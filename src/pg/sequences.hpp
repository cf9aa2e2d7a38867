// The positions of sequences. Neither function leaves a lock behind, so a transaction may use them on any number.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg {

struct SequencePosition {
  int64 last_value = 0;
  bool is_called = false;
};

// Nothing if there is no such sequence. It checks no privilege.
std::optional<SequencePosition> sequence_position(Oid sequence);

// Like setval, but the session forgets its currval and lastval.
void set_sequence_position(Oid sequence, const SequencePosition& position);

}  // namespace ddlrepl::pg
