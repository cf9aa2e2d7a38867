#include "cli/switchover/pooler.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cli/interrupt.hpp"

namespace ddlrepl::cli::switchover {
namespace {

// The status of timeout(1) when the time is up.
constexpr int kTryAgainLater = 124;
constexpr int kCannotRun = 127;
constexpr int kEndedBySignal = 128;

[[noreturn]] void cannot_start() { fail({.text = std::string("could not start a process: ") + std::strerror(errno)}); }

void reap(pid_t process) {
  while (waitpid(process, nullptr, 0) < 0 && errno == EINTR) continue;
}

// It has a session of its own, so that Ctrl-C does not reach it, and so that all its children can be ended with it.
// What it prints goes to standard error.
class ShellCommand {
 public:
  // Only one thread may be running.
  ShellCommand(const char* option, const std::string& text, const std::map<std::string, std::string>& environment = {})
      : name_(std::string("the command of ") + option), process_(fork()) {
    if (process_ < 0) cannot_start();
    if (process_ > 0) return;
    setsid();
    std::signal(SIGPIPE, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
    execl("/bin/sh", "sh", "-c", text.c_str(), nullptr);
    _exit(kCannotRun);
  }
  ShellCommand(const ShellCommand&) = delete;
  ShellCommand& operator=(const ShellCommand&) = delete;

  ~ShellCommand() {
    if (process_ <= 0) return;
    end(process_);
    reap(process_);
  }

  // The process may not have made its session yet.
  static void end(pid_t process) {
    kill(process, SIGKILL);
    kill(-process, SIGKILL);
  }

  pid_t process() const { return process_; }

  // Returns its exit status, which is 0 or `accepted`.
  int wait(int seconds, int accepted = 0) {
    const Clock::time_point start = Clock::now();
    int status = 0;
    while (waitpid(process_, &status, WNOHANG) == 0) {
      if (Clock::now() - start > std::chrono::seconds(seconds))
        fail({.text = name_ + " did not end within " + counted(seconds, "second")});
      sleep_in_proportion(Clock::now() - start);
    }
    process_ = 0;
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : kEndedBySignal + WTERMSIG(status);
    if (code != 0 && code != accepted) fail({.text = name_ + " exited with " + std::to_string(code)});
    return code;
  }

 private:
  std::string name_;
  pid_t process_;
};

}  // namespace

Pooler::~Pooler() {
  if (guard_ <= 0) return;
  tell_guard({});
  close(to_guard_);
  reap(guard_);
}

// The guard reads one state after another. The pipe ends when this process does, in whatever way.
void Pooler::guard(const std::function<void()>& rescue) {
  if (options_.resume.empty()) return;
  int ends[2];
  std::fflush(nullptr);
  if (pipe2(ends, O_CLOEXEC) != 0) cannot_start();
  guard_ = fork();
  if (guard_ < 0) cannot_start();
  close(ends[guard_ > 0 ? 0 : 1]);
  if (guard_ > 0) {
    to_guard_ = ends[1];
    return;
  }
  setsid();
  const CleaningUp uninterrupted;
  for (ssize_t length = 1; length > 0 || (length < 0 && errno == EINTR);)
    length = read(ends[0], &state_, sizeof state_);
  if (state_.pause_command > 0) ShellCommand::end(state_.pause_command);
  try {
    if (state_.is_paused) rescue();
  } catch (const std::exception& error) {
    print_error(error);
  }
  std::fflush(nullptr);
  _exit(0);
}

void Pooler::tell_guard(State state) {
  state_ = state;
  if (to_guard_ >= 0 && write(to_guard_, &state, sizeof state) < 0)
    print_message("warning", "the process that would run --resume after a kill has ended");
}

bool Pooler::pause() {
  if (options_.resume.empty()) return true;
  told_.reset();
  tell_guard({.is_paused = true});
  if (options_.pause.empty()) return true;
  int status = 0;
  try {
    ShellCommand command("--pause", options_.pause);
    tell_guard({.is_paused = true, .pause_command = command.process()});
    status = command.wait(options_.timeout, kTryAgainLater);
  } catch (const std::exception&) {
    tell_guard({.is_paused = true});
    throw;
  }
  tell_guard({.is_paused = true});
  return status == 0;
}

void Pooler::resume(Primary primary) {
  if (options_.resume.empty() || told_ == primary) return;
  const CleaningUp uninterrupted;
  told_ = primary;
  resume_failure_.reset();
  try {
    const ConnectionKeywords& address = (primary == Primary::from ? from_ : to_).keywords();
    ShellCommand command("--resume", options_.resume,
                         {{"DDLREPL_PRIMARY", name_of(primary)},
                          {"DDLREPL_HOST", address.at("host")},
                          {"DDLREPL_PORT", address.at("port")}});
    tell_guard({});  // The command outlives this process.
    command.wait(options_.timeout);
  } catch (const CommandFailure& failure) {
    resume_failure_ = {.text = failure.what(),
                       .hint = std::string("The clients may still be held back.  Run that command yourself, with "
                                           "DDLREPL_PRIMARY=") +
                               name_of(primary) + '.'};
  }
}

}  // namespace ddlrepl::cli::switchover
