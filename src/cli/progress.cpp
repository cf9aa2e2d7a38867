#include "cli/progress.hpp"

#include <unistd.h>

#include <cstdio>

namespace ddlrepl::cli {

ProgressLine::ProgressLine() : visible_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::stage(const std::string& text) {
  if (visible_) std::fprintf(stderr, "\r%-70s\r", text.c_str());
}

void ProgressLine::clear() { stage(""); }

void ProgressLine::start_counting(const std::string& activity, std::size_t tables, Unit unit) {
  activity_ = activity;
  unit_ = unit;
  all_tables_ = tables;
  add(0, 0);
}

void ProgressLine::add(std::size_t amount, std::size_t tables) {
  const std::lock_guard<std::mutex> lock(mutex_);
  amount_ += amount;
  tables_ += tables;
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_at_ < std::chrono::milliseconds(200) && tables_ < all_tables_) return;
  shown_at_ = now;
  stage(activity_ + ": " + std::to_string(tables_) + " of " + std::to_string(all_tables_) + " tables, " +
        (unit_ == Unit::bytes ? std::to_string(amount_ >> 20) + " MB" : std::to_string(amount_) + " rows"));
}

}  // namespace ddlrepl::cli
