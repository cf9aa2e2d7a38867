#include "subscription/view_rows.hpp"

#include "core/row_text.hpp"
#include "rows/text_form.hpp"
#include "rows/views.hpp"
#include "subscription/following.hpp"
#include "subscription/window.hpp"

extern "C" {
#include "access/tableam.h"
#include "commands/matview.h"
}

namespace ddlrepl::subscription {
namespace {

struct AwaitedView {
  Oid oid;
  bool is_passed_on;
  core::RowReader reader{};
};

std::weak_ptr<AwaitedView> awaited;  // The window owns it.

[[noreturn]] void malformed(Oid view) {
  pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
            .text = "malformed event: an incomplete row of materialized view " + pg::quoted(pg::name_of(view).text())});
}

struct Input {
  int position;  // in the row here, from 0
  FmgrInfo function;
  Oid parameter;
  int32 modifier;
};

std::vector<Input> inputs_for(const pg::OpenRelation& view, const core::Strings& columns) {
  std::vector<Input> inputs;
  for (const std::string& name : columns) {
    const AttrNumber number = PG(get_attnum(RelationGetRelid(view.get()), name.c_str()));
    if (number <= 0)
      pg::fail({.sqlstate = ERRCODE_UNDEFINED_COLUMN,
                .text = "materialized view " + pg::quoted(pg::name_of(RelationGetRelid(view.get())).text()) +
                        " has no column " + pg::quoted(name) + " on this subscriber",
                .hint = "Define the view as the publisher has it."});
    const auto* column = TupleDescAttr(RelationGetDescr(view.get()), number - 1);
    Input& input = inputs.emplace_back(Input{number - 1, {}, InvalidOid, column->atttypmod});
    pg::guarded([&] {
      Oid function = InvalidOid;
      getTypeInputInfo(column->atttypid, &function, &input.parameter);
      fmgr_info(function, &input.function);
    });
  }
  return inputs;
}

// The indexes are built when the last row has come.
void insert(const pg::OpenRelation& view, std::vector<Input>& inputs, core::RowReader::Row& fields) {
  if (fields.size() != inputs.size()) malformed(RelationGetRelid(view.get()));
  const pg::Scratch memory;
  pg::guarded([&] {
    CHECK_FOR_INTERRUPTS();
    TupleTableSlot* row = MakeSingleTupleTableSlot(RelationGetDescr(view.get()), &TTSOpsVirtual);
    ExecStoreAllNullTuple(row);
    for (std::size_t i = 0; i < inputs.size(); i++) {
      if (!fields[i]) continue;
      Input& input = inputs[i];
      row->tts_values[input.position] =
          InputFunctionCall(&input.function, fields[i]->data(), input.parameter, input.modifier);
      row->tts_isnull[input.position] = false;
    }
    simple_table_tuple_insert(view.get(), row);
    ExecDropSingleTupleTableSlot(row);
  });
}

}  // namespace

void await_view_rows(const core::QualifiedName& view) {
  const Oid oid = pg::find_relation(view);
  if (PG(get_rel_relkind(oid)) != RELKIND_MATVIEW)
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_TABLE,
              .text = "materialized view " + pg::quoted(view.text()) + " does not exist on this subscriber",
              .hint = "Create it as the publisher has it."});
  const pg::OpenRelation open(oid, AccessExclusiveLock);
  // Only the view that the statement has just emptied may be filled, and so only with its author's privileges.
  if (RelationIsPopulated(open.get()) || !PG(pg::compat::can_become(my_subscription().owner, open->rd_rel->relowner)))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "cannot store the publisher's rows in materialized view " + pg::quoted(view.text()),
              .hint = "Let the subscription's owner become the view's owner, or override the event."});
  const pg::FreshSnapshot snapshot;
  PG(SetMatViewPopulatedState(open.get(), true));
  suspend_checks(oid);
  const auto state =
      std::make_shared<AwaitedView>(AwaitedView{oid, rows::may_send_view_rows(oid, *catalog::publications())});
  awaited = state;
  when_window_closes([state] {
    if (state->reader.is_inside_row()) malformed(state->oid);
    PG(pg::compat::reindex(state->oid, 0));
  });
}

Oid store_view_rows(const core::ViewRows& rows) {
  const std::shared_ptr<AwaitedView> state = awaited.lock();
  if (state == nullptr) return InvalidOid;
  const pg::OpenRelation view(state->oid, AccessExclusiveLock);
  // Reading a value may run a domain's check, which is the owner's business as it is in a refresh.
  const pg::Role owner(view->rd_rel->relowner, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  const rows::PortableText settings;
  const pg::FreshSnapshot snapshot;
  std::vector<Input> inputs = inputs_for(view, rows.columns);
  for (core::RowReader::Row& fields : state->reader.read(rows.text)) insert(view, inputs, fields);
  return state->oid;
}

bool passes_view_rows_on() {
  const std::shared_ptr<AwaitedView> state = awaited.lock();
  return state != nullptr && state->is_passed_on;
}

}  // namespace ddlrepl::subscription
