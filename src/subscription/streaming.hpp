// What a subscription with the option `streaming` needs.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Call this after the statement has run. From 18 on the server's default is to stream, which can crash a subscriber.
void stream_only_on_request(const CreateSubscriptionStmt* statement);

// Streaming is safe beside DDL only if the publisher preloads ddlrepl, whose WAL senders then repair their streams. A
// transaction that would be damaged ends after the DDL, and so arrives after its event. So these turn streaming off
// in time: the first when the statement has turned it on again after an event, and the second when an event arrives.
void end_unsafe_streaming(const AlterSubscriptionStmt* statement);
void restart_if_streaming_is_unsafe();  // It then rolls back and ends the worker, and the transaction comes again.

// Rolls back, does `change` in a transaction of its own, and ends the worker without an error.
void start_worker_again(const std::function<void()>& change);

}  // namespace ddlrepl::subscription
