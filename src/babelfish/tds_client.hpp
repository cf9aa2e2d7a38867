// A TDS connection to this machine's own server, through FreeTDS's DB-Library. The library is loaded at the first
// connection, so other servers never see it. Its headers clash with the server's, so this file knows none of those.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace ddlrepl::babelfish {

struct TdsError : std::runtime_error {
  enum class Kind {
    no_library,  // FreeTDS was missing when ddlrepl was built, or is missing now.
    connection,  // It could not be opened, or has been lost.
    refused,     // The server has answered with an error.
  };

  TdsError(Kind what_failed, const std::string& text) : std::runtime_error(text), kind(what_failed) {}

  Kind kind;
};

class TdsConnection {
 public:
  // Returns when the socket can be read. It may throw, after which the connection must be closed.
  using Wait = std::function<void(int socket)>;

  // Logs in to the database master, on the loopback address. All text is UTF-8.
  TdsConnection(int port, const std::string& login, const std::string& password);
  ~TdsConnection();
  TdsConnection(const TdsConnection&) = delete;

  void run(const std::string& batch, const Wait& wait);

  int backend_pid() const { return backend_pid_; }

 private:
  void* process_ = nullptr;  // a DBPROCESS
  int backend_pid_ = 0;
  int last_integer_ = 0;  // the first column of the last row that was read, if it is an INT
};

}  // namespace ddlrepl::babelfish
