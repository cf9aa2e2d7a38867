// One line on a terminal that says how far a command has come.
#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace ddlrepl::cli {

class ProgressLine {
 public:
  enum class Unit { bytes, rows };

  ProgressLine();
  ~ProgressLine() { clear(); }

  void stage(const std::string& text);
  void start_counting(const std::string& activity, std::size_t tables, Unit unit);
  void add(std::size_t amount, std::size_t tables);  // from any thread
  void clear();                                      // before anything else is printed

 private:
  bool visible_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point shown_at_;
  std::string activity_;
  Unit unit_ = Unit::bytes;
  std::size_t amount_ = 0;
  std::size_t tables_ = 0;
  std::size_t all_tables_ = 0;
};

}  // namespace ddlrepl::cli
