// --pause and --resume: the DBA's commands that hold the clients back, and then send them to the primary.
#pragma once

#include <sys/types.h>

#include <functional>

#include "cli/endpoint.hpp"

namespace ddlrepl::cli::switchover {

enum class Primary { from, to };

inline const char* name_of(Primary primary) { return primary == Primary::from ? "from" : "to"; }

class Pooler {
 public:
  Pooler(const CommandOptions& options, const Endpoint& from, const Endpoint& to)
      : options_(options), from_(from), to_(to) {}
  Pooler(const Pooler&) = delete;
  Pooler& operator=(const Pooler&) = delete;
  ~Pooler();

  // Starts a process that calls `rescue` if this one is killed while the clients are held back. That process must not
  // share a connection with this one, so none may be open.
  void guard(const std::function<void()>& rescue);

  // Returns false if the command asks to be tried again later. Fails if it does, or if it outlasts the timeout.
  bool pause();

  // Runs the command, unless it has been told the same since the last pause. Ctrl-C does not interrupt it. It never
  // fails, since the switchover has to be finished or undone all the same, but keeps what went wrong.
  void resume(Primary primary);
  const std::optional<Problem>& resume_failure() const { return resume_failure_; }

  bool may_hold_clients() const { return state_.is_paused; }

 private:
  struct State {
    bool is_paused = false;
    pid_t pause_command = 0;  // its process group, while it runs
  };

  void tell_guard(State state);

  const CommandOptions& options_;
  const Endpoint& from_;
  const Endpoint& to_;
  State state_;
  std::optional<Primary> told_;
  std::optional<Problem> resume_failure_;
  pid_t guard_ = 0;
  int to_guard_ = -1;
};

}  // namespace ddlrepl::cli::switchover
