#include "statements/sequences.hpp"

#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/sequences.hpp"
#include "statements/families.hpp"

extern "C" {
#include "catalog/pg_sequence.h"
}

namespace ddlrepl::statements {
namespace {

// `implied` is what NO MINVALUE or NO MAXVALUE comes to, and `unbounded` is the result if the option is not there.
int64 bound(DefElem* option, int64 implied, int64 unbounded) {
  if (option == nullptr) return unbounded;
  return option->arg == nullptr ? implied : PG(defGetInt64(option));
}

void replay_alter(AlterSeqStmt* statement, const Replay& replay) {
  statement->options = with_position_in_bounds(pg::find_relation(statement->sequence), statement->options);
  replay.run(reinterpret_cast<Node*>(statement));
}

}  // namespace

List* with_position_in_bounds(Oid sequence, List* options) {
  DefElem* minimum = pg::option_named(options, "minvalue");
  DefElem* maximum = pg::option_named(options, "maxvalue");
  if ((minimum == nullptr && maximum == nullptr) || pg::option_named(options, "restart") != nullptr) return options;
  const auto* stored = pg::cached<Form_pg_sequence>(SEQRELID, sequence);
  if (stored == nullptr) return options;
  DefElem* increment = pg::option_named(options, "increment");
  const bool ascends = (increment == nullptr ? stored->seqincrement : PG(defGetInt64(increment))) > 0;
  const int64 position = pg::sequence_position(sequence).value_or(pg::SequencePosition()).last_value;
  const int64 wanted = std::min(std::max(position, bound(minimum, ascends ? 1 : PG_INT64_MIN, PG_INT64_MIN)),
                                bound(maximum, ascends ? PG_INT64_MAX : -1, PG_INT64_MAX));
  if (wanted == position) return options;
  const std::string digits = std::to_string(wanted);  // The parser, too, keeps a large integer as a Float.
  return PG(lappend(list_copy(options),
                    makeDefElem(pstrdup("restart"), reinterpret_cast<Node*>(makeFloat(pstrdup(digits.c_str()))), -1)));
}

void add_sequences(OperationTable& table) {
  table[T_CreateSeqStmt] = {
      .new_name = [](const CreateSeqStmt* s) { return s->sequence; },
      .if_not_exists = [](const CreateSeqStmt* s) { return s->if_not_exists; },
      .locks = use_default_privileges,
  };
  table[T_AlterSeqStmt] = {
      .named_objects = [](const AlterSeqStmt* s) { return relation_named(s->sequence); },
      .replay = replay_alter,
  };
}

}  // namespace ddlrepl::statements
