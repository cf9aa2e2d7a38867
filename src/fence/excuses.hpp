// Some work goes on behind the fence: upkeep, and work on temporary tables. This tells it from writes that have got
// past the fence's hooks, by the command ids that each has used. All of these are plain server calls.
#pragma once

#include "pg/server.hpp"

namespace ddlrepl::fence {

// False while excused work is under way.
bool has_unexcused_write();

// What is written between the two is excused. That excuses nothing before it or after it.
void begin_excuse();
enum class Ending { succeeded, failed, failed_but_excused };
void end_excuse(Ending ending);

// Call these for each query. `is_excused` holds for it and for those that run inside it.
void note_query_start(bool is_excused);
void note_query_end();
void note_subtransaction_abort(SubTransactionId ending);

// For work whose end no hook tells. Call the second when anything else is heard of.
void begin_open_excuse();
void end_open_excuse();

void forget_excuses();  // when the transaction has ended

}  // namespace ddlrepl::fence
