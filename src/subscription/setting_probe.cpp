#include "subscription/setting_probe.hpp"

#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/plancache.h"
}

namespace ddlrepl::subscription {
namespace {

struct Variation {
  const char* setting;  // Without one, it is the clock that varies.
  const char* usual;
  const char* unusual;
};

constexpr Variation kVariations[] = {
    {"TimeZone", "UTC", "<+1245>-12:45"},
    {"DateStyle", "ISO, MDY", "German, DMY"},
    {"IntervalStyle", "postgres", "iso_8601"},
    {"bytea_output", "hex", "escape"},
    {"extra_float_digits", "1", "-3"},
    {"default_text_search_config", "pg_catalog.english", "pg_catalog.simple"},
    {},
};

// Most types read one of these, and each shows some setting.
constexpr const char* kSamples[] = {
    "2001-12-31 23:30+00",    "01/02/2003 04:05",           "1.2345678901234567",   "3 days", "1",
    "[2001-12-31 23:30+00,)", R"({"2001-12-31 23:30+00"})", "{1.2345678901234567}", "true"};

// An error only says that the sample does not fit. Whatever the user's code does is undone, even if it succeeds.
void try_and_undo(const std::function<void()>& work) {
  try {
    pg::in_subtransaction([&] {
      work();
      pg::fail({.sqlstate = ERRCODE_RAISE_EXCEPTION, .text = "the trial has ended"});
    });
  } catch (const pg::Error& error) {
    const int category = ERRCODE_TO_CATEGORY(error.data().sqlerrcode);
    if (category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
        error.data().sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
      throw;
  }
}

// The server fixes a body's constants when it first plans it. No plan may outlast the settings that it was made under.
class VariedSettings {
 public:
  explicit VariedSettings(const Variation* varied) {
    for (const Variation& one : kVariations)
      if (one.setting != nullptr) settings_.force(one.setting, &one == varied ? one.unusual : one.usual);
    if (varied != nullptr && varied->setting == nullptr) clock_.emplace(kLongAgo, kLongAgo);
    ResetPlanCache();
  }
  ~VariedSettings() { ResetPlanCache(); }
  VariedSettings(const VariedSettings&) = delete;

 private:
  static constexpr TimestampTz kLongAgo = 0;  // the start of the year 2000
  pg::Settings settings_;
  std::optional<pg::Clock> clock_;
};

std::vector<Node*> samples_for(const Node* argument) {
  const Oid type = PG(exprType(argument));
  std::vector<Node*> samples;
  for (const char* text : kSamples) {
    try_and_undo([&] {
      Oid input = InvalidOid;
      Oid parameter = InvalidOid;
      PG(getTypeInputInfo(type, &input, &parameter));
      const Datum value = PG(OidInputFunctionCall(input, pstrdup(text), parameter, -1));
      samples.push_back(reinterpret_cast<Node*>(
          PG(makeConst(type, -1, exprCollation(argument), get_typlen(type), value, false, get_typbyval(type)))));
    });
  }
  if (samples.empty()) samples.push_back(reinterpret_cast<Node*>(PG(makeNullConst(type, -1, exprCollation(argument)))));
  return samples;
}

// In each of these calls, every argument has its next sample.
std::vector<Node*> sample_calls(const Node* call) {
  std::vector<Node*> calls;
  for (std::size_t round = 0, rounds = 1; round < rounds; round++) {
    Node* copy = calls.emplace_back(static_cast<Node*>(PG(copyObjectImpl(call))));
    List* arguments = IsA(copy, FuncExpr) ? castNode(FuncExpr, copy)->args : reinterpret_cast<OpExpr*>(copy)->args;
    for (int i = 0; i < list_length(arguments); i++) {
      auto** argument = reinterpret_cast<Node**>(&lfirst(list_nth_cell(arguments, i)));
      if (auto* named = AS(NamedArgExpr, *argument)) argument = reinterpret_cast<Node**>(&named->arg);
      if (IsA(*argument, Const)) continue;
      const std::vector<Node*> samples = samples_for(*argument);
      rounds = std::max(rounds, samples.size());
      *argument = samples[round % samples.size()];
    }
  }
  return calls;
}

// Nothing for an error or a null.
pg::Value result_of(Node* call, const Variation* varied) {
  pg::Value result;
  try_and_undo([&] {
    EState* state = PG(CreateExecutorState());
    bool is_null = false;
    Datum value = 0;
    {
      const VariedSettings settings(varied);
      value = PG(ExecEvalExprSwitchContext(ExecPrepareExpr(reinterpret_cast<Expr*>(call), state),
                                           GetPerTupleExprContext(state), &is_null));
    }
    if (!is_null) result = pg::text_of(value, PG(exprType(call)));
    PG(FreeExecutorState(state));
  });
  return result;
}

}  // namespace

Probe probe_settings(const Node* call, Oid role) {
  const pg::Scratch scratch;
  const pg::FreshSnapshot snapshot;
  const pg::Role caller(role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  const VariedSettings usual_settings(nullptr);
  Probe probe;
  for (Node* sample : sample_calls(call)) {
    const pg::Value usual = result_of(sample, nullptr);
    if (!usual) continue;
    probe.got_value = true;
    for (const Variation& variation : kVariations)
      if (const pg::Value unusual = result_of(sample, &variation); unusual && unusual != usual)
        return {variation.setting == nullptr ? "the clock" : std::string("the setting ") + variation.setting, true};
  }
  return probe;
}

}  // namespace ddlrepl::subscription
