#include "cli/switchover/result.hpp"

#include "cli/json.hpp"

namespace ddlrepl::core::json {

void fields(Writer& v, cli::Problem& problem) {
  v.required("message", problem.text);
  v.required("detail", problem.detail);
  v.required("hint", problem.hint);
}

void fields(Writer& v, cli::switchover::ConsumerMove& move) {
  v.required("slot", move.slot);
  v.required("plugin", move.plugin);
  v.required("last_position", move.last_position);
  v.required("ready", move.is_ready);
  v.required("statements", move.statements);
}

void fields(Writer& v, cli::switchover::DatabaseResult& database) {
  v.required("from", database.from);
  v.required("to", database.to);
  v.required("switched", database.switched);
  v.required("reverse", database.reverse);
  v.required("carried_slots", database.carried_slots);
}

void fields(Writer& v, cli::switchover::SwitchoverResult& result) {
  v.required("ok", result.errors.empty());
  v.required("primary", result.primary);
  v.required("paused_ms", result.paused.count());
  v.required("databases", result.databases);
  v.required("errors", result.errors);
  v.required("advice", result.advice);
}

}  // namespace ddlrepl::core::json

namespace ddlrepl::cli::switchover {

std::string as_json(const SwitchoverResult& result) {
  std::string out;
  core::append_json(out, core::json::write(result), {.append_string = core::append_ascii_json_string, .space = " "});
  return out + '\n';
}

}  // namespace ddlrepl::cli::switchover
