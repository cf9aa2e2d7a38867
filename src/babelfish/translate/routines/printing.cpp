// Puts the steps together as PL/pgSQL. Two things have no direct counterpart there.
//
// TRY keeps what was done before the error, and an EXCEPTION clause undoes its whole block. So each step in a TRY
// block gets a clause of its own.
//
// ROLLBACK undoes the transaction and goes on with the next statement. So all from BEGIN TRANSACTION on lies in one
// block, which ROLLBACK undoes by raising an error. What follows each ROLLBACK is printed once more, after that block.

#include "babelfish/translate/routines/helpers.hpp"
#include "babelfish/translate/routines/steps.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate::routines {
namespace {

using Kind = Step::Kind;

const std::string kCondition = R"("@@condition")";
const std::string kDetail = R"("@@detail")";
const std::string kRollback = R"("@@rollback")";  // the number of the one that has been run
const std::string kRollbackSignal = "SQLSTATE 'TSQRB'";

bool is_rollback(const Step& step) { return step.kind == Kind::roll_back; }

bool begins_transaction(const Step& step) { return step.effects.begins_transaction; }

// In the order in which they are written.
std::vector<const Step*> flattened(const Steps& steps) {
  std::vector<const Step*> all;
  any_step(steps, [&](const Step& step) { return all.push_back(&step), false; });
  return all;
}

// The steps that may run after `rollback`, if it is among these.
std::optional<Steps> steps_after(const Steps& steps, const Step& rollback) {
  for (auto at = steps.begin(); at != steps.end(); ++at) {
    const std::optional<Steps> in_body = steps_after(at->body, rollback);
    std::optional<Steps> rest = &*at == &rollback ? Steps()
                                : in_body         ? in_body
                                                  : steps_after(at->alternative, rollback);
    if (!rest) continue;
    const bool ends = !rest->empty() && (rest->back().kind == Kind::leave || rest->back().kind == Kind::fail);
    const auto jumps = [](const Step& step) {
      return step.kind == Kind::break_loop || step.kind == Kind::continue_loop;
    };
    const auto stops = [&](const Step& step) { return step.kind == Kind::leave || step.kind == Kind::fail; };
    if (at->kind == Kind::loop && (!ends || any_step(*rest, jumps)))
      throw UntranslatableLine(rollback.line, "going on with a loop after ROLLBACK has no translation");
    if (at->kind == Kind::attempt && in_body) {
      Step attempt = *at;
      attempt.body = *rest;
      rest = Steps{attempt};
    }
    for (++at; at != steps.end() && (rest->empty() || !stops(rest->back())); ++at) rest->push_back(*at);
    return rest;
  }
  return std::nullopt;
}

// The first of the outermost steps that ROLLBACK has to undo.
Steps::const_iterator start_of_transaction(const Steps& steps, int line) {
  const auto refuse = [&](const char* what) {
    throw UntranslatableLine(line, what + std::string(" has no translation"));
  };
  const std::vector<const Step*> all = flattened(steps);
  if (std::ranges::count_if(all, [](const Step* step) { return begins_transaction(*step); }) != 1)
    refuse("ROLLBACK in a procedure that does not have exactly one BEGIN TRANSACTION");
  if (any_step(steps,
               [](const Step& step) { return step.kind == Kind::loop && any_step(step.body, begins_transaction); }))
    refuse("ROLLBACK of a transaction that begins in a loop");
  const auto start = std::ranges::find_if(steps, [](const Step& step) { return any_step({step}, begins_transaction); });
  for (auto at = std::ranges::find(all, &*start); !begins_transaction(**at); ++at)
    if ((*at)->effects.writes || (*at)->effects.writes_variable || (*at)->effects.writes_temporary)
      refuse("ROLLBACK of a transaction that begins after a write in the same IF or TRY");
  return start;
}

class Printer {
 public:
  Printer(const std::string& routine_name, core::Strings& support) : name_(routine_name), support_(support) {}

  Printed print_body(const Steps& steps) {
    std::vector<const Step*> rollbacks = flattened(steps);
    std::erase_if(rollbacks, [](const Step* step) { return !is_rollback(*step); });
    const auto start = rollbacks.empty() ? steps.end() : start_of_transaction(steps, rollbacks[0]->line);
    nest("<<body>> BEGIN", "END body;", [&] {
      print(Steps(steps.begin(), start));
      if (rollbacks.empty()) return;
      declare(kRollback + " integer;");
      can_roll_back_ = true;
      nest("BEGIN", "EXCEPTION WHEN " + kRollbackSignal + " THEN", [&] { print(Steps(start, steps.end())); });
      add("END;");
      can_roll_back_ = false;
      for (const Step* rollback : rollbacks)
        nest("IF " + kRollback + " = " + std::to_string(rollback->number) + " THEN", "END IF;",
             [&] { print(steps_after(steps, *rollback).value()); });
    });
    return std::move(printed_);
  }

 private:
  void add(const std::string& line) { printed_.lines.push_back(std::string(2 * depth_, ' ') + line); }
  void declare(const std::string& variable) { core::add_all(printed_.declarations, {variable}); }

  void nest(const std::string& first, const std::string& last, const std::function<void()>& inside) {
    add(first);
    depth_++;
    inside();
    depth_--;
    if (!last.empty()) add(last);
  }

  void print_code(const core::Strings& code, const Step& step) {
    const auto plainly = [&] { std::ranges::for_each(code, [&](const std::string& line) { add(line); }); };
    if (attempts_.empty() || !step.effects.can_fail || code.empty()) return plainly();
    declare(kDetail + " text;");
    nest("BEGIN", "", plainly);
    nest("EXCEPTION WHEN OTHERS THEN", "END;", [&] {
      add("IF " + helper("passes_catch", support_) + "(SQLSTATE, SQLERRM) THEN RAISE; END IF;");
      add("GET STACKED DIAGNOSTICS " + kDetail + " = PG_EXCEPTION_DETAIL;");
      add(error_variable(attempts_.back()) + " := " + helper("caught", support_) + "(SQLSTATE, SQLERRM, " + kDetail +
          ", " + pg::literal(name_) + ", " + std::to_string(step.line) + ");");
      add("EXIT try_" + std::to_string(attempts_.back()) + ';');
    });
  }

  std::string condition_of(const Step& step) {
    if (attempts_.empty()) return step.code.at(0);
    declare(kCondition + " boolean;");
    print_code({kCondition + " := " + step.code.at(0) + ';'}, step);
    return kCondition;
  }

  void print_attempt(const Step& step) {
    const std::string error = error_variable(step.number);
    const std::string label = "try_" + std::to_string(step.number);
    declare(error + " jsonb;");
    add(error + " := NULL;");
    attempts_.push_back(step.number);
    nest("<<" + label + ">> BEGIN", "END " + label + ';', [&] { print(step.body); });
    attempts_.pop_back();
    nest("IF " + error + " IS NOT NULL THEN", "END IF;", [&] {
      add(std::string(kDoomed) + " := " + kDoomed + " OR " + kTranCount + " > 0 AND (" + kXactAbort + " OR (" + error +
          " -> 'dooms')::boolean);");
      print(step.alternative);
    });
  }

  void print(const Step& step) {
    switch (step.kind) {
      case Kind::plain:
      case Kind::fail:
        return print_code(step.code, step);
      case Kind::choice:
        nest("IF " + condition_of(step) + " THEN", "", [&] { print(step.body); });
        if (!step.alternative.empty()) nest("ELSE", "", [&] { print(step.alternative); });
        return add("END IF;");
      case Kind::loop:
        return nest("LOOP", "END LOOP;", [&] {
          add("EXIT WHEN " + condition_of(step) + " IS NOT TRUE;");
          print(step.body);
        });
      case Kind::attempt:
        return print_attempt(step);
      case Kind::break_loop:
        return add("EXIT;");
      case Kind::continue_loop:
        return add("CONTINUE;");
      case Kind::leave:
        return add("EXIT body;");
      case Kind::roll_back:
        // Anywhere else there is no transaction, and the step before this one has raised an error.
        if (!can_roll_back_) return;
        add(kRollback + " := " + std::to_string(step.number) + ';');
        return add("RAISE " + kRollbackSignal + ';');
    }
  }

  void print(const Steps& steps) {
    for (const Step& step : steps) print(step);
  }

  const std::string& name_;
  core::Strings& support_;
  Printed printed_;
  std::size_t depth_ = 0;
  std::vector<int> attempts_;  // the numbers of the TRY blocks around the step that is being printed
  bool can_roll_back_ = false;
};

}  // namespace

Printed print(const Steps& steps, const std::string& routine_name, core::Strings& support) {
  return Printer(routine_name, support).print_body(steps);
}

}  // namespace ddlrepl::translate::routines
