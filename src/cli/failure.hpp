// What goes wrong, and how the user hears of it.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

namespace ddlrepl::cli {

struct Problem {
  std::string text;
  std::string hint{};
  std::string detail{};
  std::string sqlstate{};  // when a server raised it
};

class CommandFailure : public std::exception {
 public:
  explicit CommandFailure(std::vector<Problem> problems) : problems_(std::move(problems)) {}
  const char* what() const noexcept override { return first().text.c_str(); }
  const Problem& first() const { return problems_.front(); }
  const std::vector<Problem>& problems() const { return problems_; }

 private:
  std::vector<Problem> problems_;
};

[[noreturn]] void fail(Problem problem);

// To standard error, as PostgreSQL's own programs do: "ddlrepl: level: text".
void print_message(const char* level, const std::string& text);
void print_message(const char* level, const Problem& problem);
void print_error(const std::exception& error);

// Runs `work`. Unless `database` is empty, the failures, warnings and steps that it has begin by naming that database.
void about_database(const std::string& database, const std::function<void()>& work);

// The text, with that beginning.
std::string with_database(const std::string& text);

inline std::string in_quotes(const std::string& name) { return '"' + name + '"'; }

// "1 table", "2 tables"
std::string counted(long long count, const std::string& noun);

}  // namespace ddlrepl::cli
