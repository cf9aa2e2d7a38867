// What may have happened before each step, on any path that leads to it.

#include "babelfish/translate/routines/steps.hpp"

namespace ddlrepl::translate::routines {
namespace {

using Kind = Step::Kind;

struct State {
  bool is_reached = false;
  unsigned known = all_facts;
  bool has_returned_rows = false;
  bool has_raised = false;
  bool has_written = false;
  bool may_be_in_transaction = false;
  bool has_written_variable = false;  // within a transaction

  void merge(const State& other) {
    if (!other.is_reached) return;
    is_reached = true;
    known &= other.known;
    has_returned_rows |= other.has_returned_rows;
    has_raised |= other.has_raised;
    has_written |= other.has_written;
    may_be_in_transaction |= other.may_be_in_transaction;
    has_written_variable |= other.has_written_variable;
  }
  bool operator==(const State&) const = default;
};

[[noreturn]] void refuse(const Step& step, const std::string& what) {
  throw UntranslatableLine(step.line, what + " has no translation");
}

// Whether a CATCH block makes it irrelevant what the failed statement has left behind.
bool undoes_everything(const Steps& handler) {
  return any_step(handler, [](const Step& step) { return step.kind == Kind::roll_back; }) ||
         (!handler.empty() && handler.back().kind == Kind::fail);
}

class Flow {
 public:
  State follow(const Steps& steps, State state) {
    for (const Step& step : steps)
      if (state.is_reached) state = follow(step, state);
    return state;
  }

  bool fails_half_way() const { return fails_half_way_; }

 private:
  struct Loop {
    State at_breaks{};
    State at_continues{};
  };
  struct Attempt {
    const Step* step;
    State at_errors{};
  };

  void check(const Step& step, const State& state) const {
    const Effects& effects = step.effects;
    const unsigned unknown = effects.reads & ~state.known;
    if ((unknown & row_count) != 0) refuse(step, "@@ROWCOUNT after a call, a subquery or an error, or at the start,");
    if ((unknown & last_identity) != 0) refuse(step, "@@IDENTITY, unless it follows an INSERT that fires no trigger,");
    if ((unknown & fetch_status) != 0) refuse(step, "@@FETCH_STATUS, unless it follows a FETCH,");
    if (effects.returns_rows && state.has_returned_rows) refuse(step, "a second result set");
    if (state.has_raised && (effects.writes || effects.returns_rows)) refuse(step, "going on after RAISERROR");
    if (step.kind == Kind::roll_back && state.has_written_variable)
      refuse(step, "ROLLBACK after a change to a table variable");
    if (effects.fails_half_way && !attempts_.empty() && !undoes_everything(attempts_.back().step->alternative))
      refuse(step, "catching the error of a procedure that may have written something");
  }

  State apply(const Step& step, State state) {
    check(step, state);
    const Effects& effects = step.effects;
    if (effects.can_fail && !attempts_.empty()) attempts_.back().at_errors.merge(state);
    if (effects.can_fail && attempts_.empty()) fails_half_way_ |= state.has_written || effects.fails_half_way;
    state.known = (state.known & ~effects.spoils) | effects.sets;
    state.has_returned_rows |= effects.returns_rows;
    state.has_raised |= effects.raises && attempts_.empty();
    state.has_written |= effects.writes;
    state.may_be_in_transaction |= effects.begins_transaction;
    state.has_written_variable |= effects.writes_variable && state.may_be_in_transaction;
    return state;
  }

  State follow_loop(const Step& step, State start) {
    for (;;) {
      loops_.emplace_back();
      State after = apply(step, start);
      State next = start;
      next.merge(follow(step.body, after));
      next.merge(loops_.back().at_continues);
      after.merge(loops_.back().at_breaks);
      loops_.pop_back();
      if (std::exchange(start, next) == next) return after;
    }
  }

  State follow_attempt(const Step& step, const State& start) {
    attempts_.push_back({&step});
    State after = follow(step.body, start);
    State caught = attempts_.back().at_errors;
    attempts_.pop_back();
    caught.known = 0;
    after.merge(follow(step.alternative, caught));
    return after;
  }

  State follow(const Step& step, const State& before) {
    if (step.kind == Kind::loop) return follow_loop(step, before);
    if (step.kind == Kind::attempt) return follow_attempt(step, before);
    const State state = apply(step, before);
    if (step.kind == Kind::choice) {
      State after = follow(step.body, state);
      after.merge(follow(step.alternative, state));
      return after;
    }
    if (step.kind == Kind::break_loop) loops_.back().at_breaks.merge(state);
    if (step.kind == Kind::continue_loop) loops_.back().at_continues.merge(state);
    return step.kind == Kind::plain || step.kind == Kind::roll_back ? state : State();
  }

  std::vector<Loop> loops_;
  std::vector<Attempt> attempts_;
  bool fails_half_way_ = false;
};

}  // namespace

bool any_step(const Steps& steps, const std::function<bool(const Step&)>& test) {
  return std::ranges::any_of(steps, [&](const Step& step) {
    return test(step) || any_step(step.body, test) || any_step(step.alternative, test);
  });
}

bool check_flow(const Steps& steps, unsigned known_facts) {
  Flow flow;
  flow.follow(steps, {.is_reached = true, .known = known_facts});
  return flow.fails_half_way();
}

}  // namespace ddlrepl::translate::routines
