#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <mutex>
#include <thread>

#include "subscription/heartbeat.hpp"

#include "pg/internals.hpp"

extern "C" {
#include "port/pg_bswap.h"
#include "replication/origin.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
}

// The server offers no hook inside a running statement, and libpq cannot be used from a signal handler. So a thread
// sends the messages. It calls nothing of the server's, takes no signal, and uses the connection only while the
// worker, being inside replay, does not.

namespace ddlrepl::subscription {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kInterval{250};

// The protocol's standby status update: a letter, three positions, the time, and whether a reply is wanted.
using StatusUpdate = std::array<char, 34>;
constexpr std::size_t kPositionsAt = 1;
constexpr std::size_t kTimeAt = 25;

// The server has loaded libpq for the worker's connection.
template <class Function>
Function* libpq_function(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  pg::require_internals(function != nullptr, "the apply worker does not use libpq");
  return reinterpret_cast<Function*>(function);
}

struct Shared {
  std::mutex mutex;
  void* connection = nullptr;  // a PGconn, while replay is going on
  StatusUpdate update{'r'};    // It repeats the positions that the worker last reported.
  Clock::time_point sent_at = Clock::now();
  int (*put)(void*, const char*, int) = libpq_function<int(void*, const char*, int)>("PQputCopyData");
  int (*flush)(void*) = libpq_function<int(void*)>("PQflush");
};

Shared* shared = nullptr;  // never freed: the thread runs until the process ends
walrcv_send_fn next_send = nullptr;

void store(std::size_t offset, uint64 number) {
  const uint64 in_network_order = pg_hton64(number);
  memcpy(&shared->update.at(offset), &in_network_order, sizeof in_network_order);
}

// The caller holds the mutex.
void send_if_due() {
  if (shared->connection == nullptr || Clock::now() - shared->sent_at < kInterval) return;
  shared->sent_at = Clock::now();
  const auto since_2000 =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::days(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE);
  store(kTimeAt, std::chrono::duration_cast<std::chrono::microseconds>(since_2000).count());
  if (shared->put(shared->connection, shared->update.data(), shared->update.size()) > 0)
    shared->flush(shared->connection);
}

[[noreturn]] void beat() {
  for (;;) {
    std::this_thread::sleep_for(kInterval);
    const std::lock_guard lock(shared->mutex);
    send_if_due();
  }
}

// A run of short statements may never be under way when the thread wakes, so each of them looks at the clock too.
void use(void* connection) {
  const std::lock_guard lock(shared->mutex);
  shared->connection = connection;
  send_if_due();
}

// Stands in for the function with which the worker sends, which it never calls during replay.
void overhear(WalReceiverConn* connection, const char* message, int length) {
  if (connection == LogRepWorkerWalRcvConn && length == std::ssize(shared->update) && message[0] == 'r') {
    const std::lock_guard lock(shared->mutex);
    memcpy(shared->update.data(), message, kTimeAt);
    shared->sent_at = Clock::now();
  }
  next_send(connection, message, length);
}

// A position of zero would make the publisher stop counting this subscriber as synchronous.
void follow_positions() {
  // Until the worker reports again, this will do: what committed before it has been applied, and is now flushed.
  const XLogRecPtr safe = std::max(PG(replorigin_session_get_progress(true)), MyLogicalRepWorker->reply_lsn);
  for (std::size_t offset = kPositionsAt; offset < kTimeAt; offset += sizeof safe) store(offset, safe);
  static WalReceiverFunctionsType functions = *WalReceiverFunctions;
  next_send = std::exchange(functions.walrcv_send, overhear);
  WalReceiverFunctions = &functions;
}

// The server's struct is private. Its first member is the PGconn, which `start` makes sure of.
void* workers_connection() { return *reinterpret_cast<void**>(LogRepWorkerWalRcvConn); }

bool is_mapped(void* address) {
  return msync(reinterpret_cast<void*>(TYPEALIGN_DOWN(getpagesize(), address)), 1, MS_ASYNC) == 0;
}

void start() {
  const auto backend_pid = libpq_function<int(void*)>("PQbackendPID");
  pg::require_internals(is_mapped(workers_connection()) &&
                            backend_pid(workers_connection()) == PG(walrcv_get_backend_pid(LogRepWorkerWalRcvConn)),
                        "the apply worker's connection is not where it is expected");
  shared = new Shared;
  follow_positions();
  PG(before_shmem_exit([](int, Datum) { use(nullptr); }, 0));  // runs before the worker closes the connection
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread(beat).detach();
  } catch (const std::system_error&) {
    // Replay works without it, unless one statement outlasts the timeout.
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

Heartbeat::Heartbeat() {
  if (LogRepWorkerWalRcvConn == nullptr) return;  // a parallel worker: its leader has the connection
  if (shared == nullptr) start();
  use(workers_connection());
}

Heartbeat::~Heartbeat() {
  if (shared != nullptr) use(nullptr);
}

}  // namespace ddlrepl::subscription
