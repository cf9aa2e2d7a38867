#include "subscription/row_inserter.hpp"

#include "pg/compat.hpp"

extern "C" {
#include "access/tableam.h"
#include "commands/trigger.h"
#include "executor/execPartition.h"
#include "executor/nodeModifyTable.h"
#include "rewrite/rewriteHandler.h"
}

namespace ddlrepl::subscription {

RowInserter::RowInserter(const pg::OpenRelation& table, const core::Strings& columns, const std::set<Oid>& unseen)
    : table_(table), unseen_(unseen) {
  for (const std::string& name : columns) add_input(name);
  for (int position = 0; position < RelationGetNumberOfAttributes(table.get()); position++)
    if (std::ranges::find(inputs_, position, &Input::position) == inputs_.end()) add_default(position);
  pg::guarded([&] {
    state_ = CreateExecutorState();
    state_->es_output_cid = GetCurrentCommandId(true);
    pg::compat::set_range_table(state_, table.get());
    ResultRelInfo* target = makeNode(ResultRelInfo);
    InitResultRelInfo(target, table.get(), 1, nullptr, 0);
    ExecOpenIndices(target, false);
    statement_ = makeNode(ModifyTableState);
    statement_->ps.state = state_;
    statement_->operation = CMD_INSERT;
    statement_->mt_nrels = 1;
    statement_->resultRelInfo = statement_->rootResultRelInfo = target;
    if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
      statement_->mt_partition_tuple_routing = ExecSetupPartitionTupleRouting(state_, table.get());
    row_ = ExecInitExtraTupleSlot(state_, RelationGetDescr(table.get()), &TTSOpsVirtual);
  });
}

RowInserter::~RowInserter() {
  if (pg::unwinding()) return;
  ExecResetTupleTable(state_->es_tupleTable, false);
  if (PartitionTupleRouting* routing = statement_->mt_partition_tuple_routing)
    ExecCleanupTupleRouting(statement_, routing);
  ExecCloseIndices(statement_->resultRelInfo);
  FreeExecutorState(state_);
}

void RowInserter::add_input(const std::string& name) {
  const Oid table = RelationGetRelid(table_.get());
  const AttrNumber number = PG(get_attnum(table, name.c_str()));
  const auto* column = number > 0 ? TupleDescAttr(RelationGetDescr(table_.get()), number - 1) : nullptr;
  if (column == nullptr || column->attgenerated != '\0')
    pg::fail(
        {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .text = "table " + pg::quoted(pg::name_of(table).text()) + " is missing replicated column " + pg::quoted(name),
         .hint = "Give the table that column, as a plain one."});
  Input& input = inputs_.emplace_back(Input{number - 1, {}, InvalidOid, column->atttypmod});
  pg::guarded([&] {
    Oid function = InvalidOid;
    getTypeInputInfo(column->atttypid, &function, &input.parameter);
    fmgr_info(function, &input.function);
  });
}

void RowInserter::add_default(int position) {
  const auto* column = TupleDescAttr(RelationGetDescr(table_.get()), position);
  if (column->attisdropped || column->attgenerated != '\0') return;
  if (auto* value = reinterpret_cast<Expr*>(PG(build_column_default(table_.get(), position + 1))))
    defaults_.emplace_back(position, PG(ExecInitExpr(expression_planner(value), nullptr)));
}

Datum RowInserter::read(std::size_t column, char* text) {
  Input& input = inputs_[column];
  return PG(InputFunctionCall(&input.function, text, input.parameter, input.modifier));
}

Oid RowInserter::insert(const pg::Field* values) {
  return pg::guarded([&] {
    CHECK_FOR_INTERRUPTS();
    ExecStoreAllNullTuple(row_);
    ResetPerTupleExprContext(state_);
    MemoryContext before = MemoryContextSwitchTo(GetPerTupleMemoryContext(state_));
    for (std::size_t i = 0; i < inputs_.size(); i++) {
      row_->tts_values[inputs_[i].position] = values[i].value_or(0);
      row_->tts_isnull[inputs_[i].position] = !values[i];
    }
    for (const auto& [position, value] : defaults_)
      row_->tts_values[position] = ExecEvalExpr(value, GetPerTupleExprContext(state_), &row_->tts_isnull[position]);
    const Oid stored_in = route_and_store(row_);
    MemoryContextSwitchTo(before);
    return stored_in;
  });
}

// Plain server code, for use inside a guard. The server's own function cannot keep a row from logical decoding.
Oid RowInserter::route_and_store(TupleTableSlot* row) {
  ResultRelInfo* target = statement_->resultRelInfo;
  if (PartitionTupleRouting* routing = statement_->mt_partition_tuple_routing) {
    target = ExecFindPartition(statement_, target, routing, row, state_);
    if (TupleConversionMap* map = pg::compat::map_from_root(target, state_))
      row = execute_attr_map_slot(map->attrMap, row, target->ri_PartitionTupleSlot);
  }
  Relation table = target->ri_RelationDesc;
  if (table->rd_rel->relkind != RELKIND_RELATION)
    CheckSubscriptionRelkind(table->rd_rel->relkind, get_namespace_name(RelationGetNamespace(table)),
                             RelationGetRelationName(table));
  if (target->ri_TrigDesc != nullptr && target->ri_TrigDesc->trig_insert_before_row &&
      !ExecBRInsertTriggers(state_, target, row))
    return InvalidOid;
  if (const TupleConstr* constraints = RelationGetDescr(table)->constr) {
    if (constraints->has_generated_stored) ExecComputeStoredGenerated(target, state_, row, CMD_INSERT);
    ExecConstraints(target, row, state_);
  }
  if (table->rd_rel->relispartition) ExecPartitionCheck(target, row, state_, true);
  const int options = unseen_.contains(RelationGetRelid(table)) ? TABLE_INSERT_NO_LOGICAL : 0;
  table_tuple_insert(table, row, state_->es_output_cid, options, nullptr);
  if (target->ri_NumIndices > 0) pg::compat::index_row(target, row, state_);
  return RelationGetRelid(table);
}

}  // namespace ddlrepl::subscription
