#include "pg/sequences.hpp"

#include "pg/relations.hpp"
#include "pg/session.hpp"

extern "C" {
#include "commands/sequence.h"
#include "utils/resowner.h"
}

namespace ddlrepl::pg {

std::optional<SequencePosition> sequence_position(Oid sequence) {
  std::optional<SequencePosition> position;
  PG(LockRelationOid(sequence, AccessShareLock));
  if (PG(get_rel_relkind(sequence)) == RELKIND_SEQUENCE) {
    const OpenRelation relation(sequence, NoLock);
    Scan scan(relation);
    if (HeapTuple row = scan.next()) {
      const auto* stored = form<Form_pg_sequence_data>(row);
      position = {.last_value = stored->last_value, .is_called = stored->is_called};
    }
  }
  PG(UnlockRelationOid(sequence, AccessShareLock));
  return position;
}

// setval locks a sequence for the top transaction, unless the session's cache says that it has done so already.
void set_sequence_position(Oid sequence, const SequencePosition& position) {
  PG(ResetSequenceCaches());
  PG(DirectFunctionCall3(setval3_oid, ObjectIdGetDatum(sequence), Int64GetDatum(position.last_value),
                         BoolGetDatum(position.is_called)));
  PG(ResetSequenceCaches());
  const Swap<ResourceOwner> owner(CurrentResourceOwner, TopTransactionResourceOwner);
  PG(UnlockRelationOid(sequence, RowExclusiveLock));
}

}  // namespace ddlrepl::pg
