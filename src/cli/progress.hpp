// One line on a terminal that says how far a command has come.
#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace ddlrepl::cli {

class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine() { clear(); }

  void stage(const std::string& text);
  void start_copy(std::size_t tables);
  void add(std::size_t bytes, std::size_t tables);  // from any thread
  void clear();                                     // before anything else is printed

 private:
  bool visible_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point shown_at_;
  std::size_t bytes_ = 0;
  std::size_t tables_ = 0;
  std::size_t all_tables_ = 0;
};

}  // namespace ddlrepl::cli
