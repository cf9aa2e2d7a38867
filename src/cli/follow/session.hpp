// The session in which a follower changes the subscriber. Statements go through libpq's pipeline, so that the next is
// sent without waiting for the last.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "cli/connection.hpp"

namespace ddlrepl::cli::follow {

// Stops the follower at what it is applying. It tries again, and goes on once the DBA has removed the cause.
[[noreturn]] void stop(Problem problem);

// What has to come of a statement that nobody waits for.
struct Expectation {
  long long rows = -1;                         // how many it must change; -1 for any number
  bool returns_count = false;                  // It is a query whose value is that number.
  std::shared_ptr<const Problem> otherwise{};  // Its detail also goes with an error of the server's that has none.
};

// After a failure the session is of no more use. Closing it rolls its transaction back.
class Session {
 public:
  explicit Session(Connection connection);

  // These only send a statement. Its failure is thrown by a later call, at the latest by `settle`.
  void queue(const std::string& sql, Expectation expectation = {});
  void prepare(const std::string& name, const std::string& sql);
  void queue_prepared(const std::string& name, std::span<const char* const> values, Expectation expectation);

  // Waits for all that has been sent.
  void settle();

  // For statements whose text never changes. Each is prepared at its first use.
  void tell(const std::string& sql, const Strings& parameters, Expectation expectation = {});
  std::vector<ResultRow> ask(const std::string& sql, const Strings& parameters = {});
  Strings column(const std::string& sql, const Strings& parameters = {});
  std::string value(const std::string& sql, const Strings& parameters = {});

  // For all other statements. It settles first.
  Connection& direct();

  int major() const { return connection_.major(); }

  // The plan for a row must look its key up, however small the table is when the plan is made.
  enum class Plans { by_key, ordinary };
  void use_plans(Plans plans);

 private:
  struct Awaited {
    bool is_sync = false;
    Expectation expectation{};
  };

  void sent(int succeeded, Expectation expectation, std::size_t bytes);
  void sync();
  Connection::Result next_result();
  void take_result();

  Connection connection_;
  std::deque<Awaited> awaited_;
  std::size_t since_sync_ = 0;  // statements
  std::size_t bytes_since_sync_ = 0;
  std::vector<ResultRow> last_rows_;
  std::map<std::string, std::string> prepared_;  // their names by their text
  Plans plans_ = Plans::ordinary;
};

}  // namespace ddlrepl::cli::follow
