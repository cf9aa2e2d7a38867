#include <dlfcn.h>

#include <array>
#include <chrono>
#include <csignal>
#include <mutex>
#include <thread>

#include "subscription/heartbeat.hpp"

#include "pg/error.hpp"

extern "C" {
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
}

// The server offers no hook inside a running statement, and libpq cannot be used from a signal handler. So a thread
// sends the messages. It calls nothing of the server's, takes no signal, and uses the connection only while the
// worker, being inside replay, does not.

namespace ddlrepl::subscription {
namespace {

constexpr std::chrono::milliseconds kInterval{250};

struct Shared {
  std::mutex mutex;
  void* connection = nullptr;  // a PGconn, while replay is going on
  uint64 replays = 0;
  int (*put)(void*, const char*, int) = nullptr;
  int (*flush)(void*) = nullptr;
};

Shared* shared = nullptr;  // never freed: the thread runs until the process ends

[[noreturn]] void beat() {
  // A status update whose positions are all zero, and so confirm nothing.
  const std::array<char, 34> message{'r'};
  for (uint64 seen = 0;;) {
    std::this_thread::sleep_for(kInterval);
    const std::lock_guard lock(shared->mutex);
    if (shared->connection != nullptr && std::exchange(seen, shared->replays) == shared->replays &&
        shared->put(shared->connection, message.data(), message.size()) > 0)
      shared->flush(shared->connection);
  }
}

void use(void* connection) {
  const std::lock_guard lock(shared->mutex);
  shared->connection = connection;
  shared->replays++;
}

void start() {
  shared = new Shared;
  shared->put = reinterpret_cast<decltype(shared->put)>(dlsym(RTLD_DEFAULT, "PQputCopyData"));
  shared->flush = reinterpret_cast<decltype(shared->flush)>(dlsym(RTLD_DEFAULT, "PQflush"));
  if (shared->put == nullptr || shared->flush == nullptr) return;
  PG(before_shmem_exit([](int, Datum) { use(nullptr); }, 0));  // runs before the worker closes the connection
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread(beat).detach();
  } catch (const std::system_error&) {
    shared->put = nullptr;  // replay works without it
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

Heartbeat::Heartbeat() {
  if (LogRepWorkerWalRcvConn == nullptr) return;  // a parallel worker: its leader has the connection
  if (shared == nullptr) start();
  use(*reinterpret_cast<void**>(LogRepWorkerWalRcvConn));  // its first member, in every supported version
}

Heartbeat::~Heartbeat() {
  if (shared != nullptr) use(nullptr);
}

}  // namespace ddlrepl::subscription
