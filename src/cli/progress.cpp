#include "cli/progress.hpp"

#include <unistd.h>

#include <cstdio>

namespace ddlrepl::cli {

ProgressLine::ProgressLine() : visible_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::stage(const std::string& text) {
  if (visible_) std::fprintf(stderr, "\r%-70s\r", text.c_str());
}

void ProgressLine::clear() { stage(""); }

void ProgressLine::start_copy(std::size_t tables) {
  all_tables_ = tables;
  add(0, 0);
}

void ProgressLine::add(std::size_t bytes, std::size_t tables) {
  const std::lock_guard<std::mutex> lock(mutex_);
  bytes_ += bytes;
  tables_ += tables;
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_at_ < std::chrono::milliseconds(200) && tables_ < all_tables_) return;
  shown_at_ = now;
  stage("copying rows: " + std::to_string(tables_) + " of " + std::to_string(all_tables_) + " tables, " +
        std::to_string(bytes_ >> 20) + " MB");
}

}  // namespace ddlrepl::cli
