#include "cli/clone/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "cli/failure.hpp"
#include "cli/interrupt.hpp"

extern char** environ;

namespace ddlrepl::cli::clone {
namespace {

std::vector<char*> pointers_to(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Strings environment_with(const std::map<std::string, std::string>& added) {
  Strings variables;
  for (char** variable = environ; *variable != nullptr; variable++) {
    if (added.count(std::string(*variable, std::strcspn(*variable, "="))) == 0) variables.emplace_back(*variable);
  }
  for (const auto& [name, value] : added) variables.push_back(name + '=' + value);
  return variables;
}

class ChildProcess {
 public:
  ChildProcess(const Strings& command, const Strings& environment) {
    int ends[2];
    if (pipe(ends) != 0) fail({.text = std::string("could not create a pipe: ") + std::strerror(errno)});
    output_ = ends[0];
    fcntl(output_, F_SETFL, O_NONBLOCK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addclose(&actions, output_);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    const int error = posix_spawnp(&pid_, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                                   pointers_to(environment).data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) {
      close(output_);
      fail({.text = "could not run " + command[0] + ": " + std::strerror(error),
            .hint = "Name its folder with --bindir."});
    }
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  ~ChildProcess() {
    if (pid_ != 0) {
      kill(pid_, SIGTERM);
      succeeded();
    }
    close(output_);
  }

  std::string read_all() const {
    std::string text;
    char buffer[4096];
    for (ssize_t length = -1; length != 0;) {
      wait_briefly(output_, POLLIN);
      length = read(output_, buffer, sizeof buffer);
      if (length > 0) text.append(buffer, length);
    }
    return text;
  }

  bool succeeded() {
    int status = -1;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
    pid_ = 0;
    return status == 0;
  }

 private:
  pid_t pid_ = 0;
  int output_ = -1;
};

}  // namespace

std::string run_program(const Strings& command, const std::map<std::string, std::string>& environment) {
  check_interrupt();
  ChildProcess child(command, environment_with(environment));
  std::string output = child.read_all();
  if (!child.succeeded()) {
    check_interrupt();
    fail({.text = command[0] + " failed", .detail = output});
  }
  return output;
}

}  // namespace ddlrepl::cli::clone
