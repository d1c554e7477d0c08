#include "kernel/gpu/thread.h"

#include <algorithm>

#include "core/branchless.h"
#include "core/simplify.h"
#include "tir/sum.h"
#include "tir/walk.h"

namespace padsched {
namespace {

core::Substitution InNextRow(const Element& element) {
  core::Substitution at = element.next_row;
  at.insert(element.at.begin(), element.at.end());
  return at;
}

// TVM cannot see the sign of a register, and would correct each quotient for a negative one.
core::Expr Truncating(const core::Expr& expr, const core::Facts& facts) {
  return core::MapAtoms(expr, [&facts](const core::Atom& atom) {
    const auto inner = [&facts](const core::Expr& operand) { return Truncating(operand, facts); };
    const bool is_floor = atom->op == core::Op::kFloorDiv || atom->op == core::Op::kFloorMod;
    if (!is_floor ||
        !facts.Proves(core::GreaterEqual(atom->a, 0) && core::GreaterEqual(atom->b, 0)))
      return core::MapOperands(atom, inner);
    return core::Apply(atom->IsRemainder() ? core::Op::kTruncMod : core::Op::kTruncDiv,
                       inner(atom->a), inner(atom->b));
  });
}

core::Facts FactsOf(const ThreadWork& work) {
  core::Facts facts = work.size_facts;
  for (const Element& element : work.elements) {
    facts = facts.With(core::Substitute(work.holds, element.at) &&
                       core::Substitute(work.holds, InNextRow(element)));
  }
  return facts;
}

class ThreadEmitter {
 public:
  ThreadEmitter(const ThreadWork& work, Registers registers, FlatViews& views)
      : work_(&work),
        registers_(std::move(registers)),
        translator_(&registers_.translator()),
        views_(&views),
        simplify_(FactsOf(work)) {}

  tir::Stmt Emit(const std::vector<tir::Store>& stores) {
    for (const tir::Store& store : stores) {
      if (IsPrivate(store.buffer())) {
        StoreInRegisters(store);
      } else {
        StoreInMemory(store);
      }
    }
    const tir::Stmt code = tir::Seq::Make({tir::Seq::Make(loaded_), tir::Seq::Make(computed_)});
    const VectorMover mover(work_->vectors, work_->types.offset, registers_, *views_);
    std::vector<tir::Stmt> statements{mover.WithVectorLoads(code, loads_)};
    for (const std::vector<FlatAccess>& places : stores_)
      statements.push_back(mover.Stores(places));
    statements.push_back(tir::Seq::Make(stored_));
    return registers_.Then(tir::Seq::Make(statements));
  }

 private:
  static bool IsPrivate(const tir::Buffer& buffer) {
    return buffer.IsOnChip() && !buffer.IsSharedByThreads();
  }

  core::Cond IsStored() const { return core::Substitute(element_->is_stored, work_->types.sizes); }

  void StoreInRegisters(const tir::Store& store) {
    for (const Element& element : work_->elements) {
      element_ = &element;
      computed_.push_back(tir::If::Make(
          translator_->Emit(IsStored()),
          tir::Store::Make(store.buffer(), {Value(store.indices().at(0), core::Cond())},
                           Value(store.value(), core::Cond()))));
    }
  }

  void StoreInMemory(const tir::Store& store) {
    const auto count = static_cast<int64_t>(work_->elements.size());
    const auto held = store.value().As<tir::Load>();
    const bool is_held = held && IsPrivate(held->buffer());
    const tir::Buffer results =
        is_held ? held->buffer()
                : registers_.arrays().Array("result", store.buffer().element_type(), count);
    const std::optional<tir::Load> early = EarlyLoad(store.value());
    std::vector<FlatAccess>& places = stores_.emplace_back();
    for (int64_t i = 0; i < count; ++i) {
      element_ = &work_->elements[i];
      const tir::Expr slot = tir::IntConstant(tir::DataType::Int(32), i);
      const tir::Load result = tir::Load::Make(results, {slot});
      if (early) {
        loaded_.push_back(tir::Store::Make(results, {slot}, Load(*early, core::Cond())));
        early_ = {*early, result};
      }
      if (!is_held) {
        const tir::Stmt assignment =
            tir::Store::Make(results, {slot}, Value(store.value(), core::Cond()));
        computed_.push_back(tir::DefinitionsUnder(store).empty() ? assignment
                                                                 : tir::Duplicate(assignment));
      }
      if (const auto place = Flatten(store.buffer(), store.indices(), element_->offset)) {
        places.push_back({place->first, place->second, IsStored(), result});
      } else {
        stored_.push_back(tir::If::Make(
            translator_->Emit(IsStored()),
            tir::Store::Make(store.buffer(), Indices(store.indices(), core::Cond()), result)));
      }
    }
    early_.reset();
  }

  // When an expression is evaluated. Nothing if that depends on data, or on a sum's counter.
  using Guard = std::optional<core::Cond>;

  // In `band ? sum : dy[i]`, the interior's load, if it is safe in the band too. All elements make
  // it before any of them branches, so that a thread waits for memory once.
  std::optional<tir::Load> EarlyLoad(const tir::Expr& value) const {
    const auto choice = value.As<tir::Choice>();
    const auto cond = choice ? translator_->MeaningOf(choice->condition()).cond : std::nullopt;
    if (!choice || !cond) return std::nullopt;
    const core::Facts facts = work_->size_facts.With(work_->holds);
    if (facts.Proves(*cond)) return EarlyLoad(choice->if_true());
    auto load = choice->if_false().As<tir::Load>();
    const auto shape = load ? views_->ShapeOf(load->buffer()) : std::nullopt;
    if (!load || !shape || !tir::Mentions(choice->if_true(), load->buffer())) return std::nullopt;
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      const auto index = translator_->Lift(load->indices()[axis]);
      if (!index || core::MayDivideByZero(*index, facts) ||
          !facts.Proves(core::Interval{0, (*shape)[axis]}.Contains(*index)))
        return std::nullopt;
    }
    return load;
  }

  tir::Expr Value(const tir::Expr& expr, const Guard& guard) {
    const Translator::Meaning& meaning = translator_->MeaningOf(expr);
    if (meaning.value) return translator_->Emit(Integer(*meaning.value), expr.dtype());
    if (meaning.cond) return translator_->Emit(Test(*meaning.cond));
    if (early_ && tir::StructurallyEqual(expr, early_->first)) return early_->second;
    if (const auto load = expr.As<tir::Load>()) return Load(*load, guard);
    if (const auto sum = expr.As<tir::Sum>()) {
      counters_.insert(translator_->SymbolOf(sum->counter()));
      return sum->With(Value(sum->count(), guard), Value(sum->start(), guard),
                       Value(sum->term(), std::nullopt));
    }
    if (const auto choice = expr.As<tir::Choice>()) return Choose(*choice, guard);
    const Guard inside = tir::Let::Matches(expr) ? std::nullopt : guard;
    const auto operand = [&](const tir::Node& child) {
      const tir::Expr value = Value(child.To<tir::Expr>(), inside);
      return inside && inside->IsTrue() ? NamedIfDeep(NamedIfChoice(value)) : value;
    };
    return tir::MapChildren(expr, operand).To<tir::Expr>();
  }

  // TVM works out the bounds of an integer anew at each level of an expression, or several times.
  tir::Expr NamedIfDeep(const tir::Expr& value) {
    constexpr tir::TreeSize kDeep{16, 1000};
    const tir::DataType dtype = value.dtype();
    // KeepValuesExact knows the steps of a wrap-around in 64 bits by their form.
    if (!dtype.IsInteger() || dtype == tir::DataType::UInt(64) || translator_->Lift(value) ||
        tir::MeasureTree(value, kDeep).depth <= kDeep.depth ||
        !tir::DefinitionsUnder(value).empty())
      return value;
    return registers_.arrays().Name(value, computed_);
  }

  // The taps of a constant pad are choices, which adjacent elements share. TVM would also take
  // exponential time over a maximum of such integers.
  tir::Expr NamedIfChoice(const tir::Expr& value) {
    const auto choice = value.As<tir::Choice>();
    const auto test = choice ? translator_->MeaningOf(choice->condition()).cond : std::nullopt;
    if (!test || translator_->Lift(value) || !tir::DefinitionsUnder(value).empty()) return value;
    const std::vector<tir::Buffer> read = tir::Collect<tir::Buffer>(value);
    if (std::any_of(read.begin(), read.end(), IsPrivate)) return value;
    auto& known = choices_[*test];
    for (const auto& [other, name] : known) {
      if (tir::StructurallyEqual(other, value)) return name;
    }
    return known.emplace_back(value, registers_.arrays().Name(value, loaded_)).second;
  }

  tir::Expr Choose(const tir::Choice& choice, const Guard& guard) {
    const auto& cond = translator_->MeaningOf(choice.condition()).cond;
    if (!cond) {
      return tir::Choice::Make(Value(choice.condition(), guard),
                               Value(choice.if_true(), std::nullopt),
                               Value(choice.if_false(), std::nullopt), choice.is_lazy());
    }
    const core::Cond test = Test(*cond);
    if (test.IsTrue() || test.IsFalse())
      return Value(test.IsTrue() ? choice.if_true() : choice.if_false(), guard);
    const auto within = [&guard](const core::Cond& c) {
      return guard ? Guard(*guard && c) : std::nullopt;
    };
    return tir::Choice::Make(translator_->Emit(test), Value(choice.if_true(), within(test)),
                             Value(choice.if_false(), within(!test)), /*lazy=*/true);
  }

  tir::Expr Load(const tir::Load& load, const Guard& guard) {
    if (IsPrivate(load.buffer()))
      return tir::Load::Make(load.buffer(), {Value(load.indices().at(0), guard)});
    const auto place = Flatten(load.buffer(), load.indices(), std::nullopt);
    if (!place) return tir::Load::Make(load.buffer(), Indices(load.indices(), guard));
    tir::Load flat =
        tir::Load::Make(place->first, {translator_->Emit(place->second, work_->types.offset)});
    if (guard) loads_.push_back({place->first, place->second, *guard, flat});
    return flat;
  }

  std::vector<tir::Expr> Indices(std::vector<tir::Expr> indices, const Guard& guard) {
    for (tir::Expr& index : indices) index = tir::Cast(work_->types.offset, Value(index, guard));
    return indices;
  }

  // A view of one axis and the offset in it, unless the buffer has gaps or an index is data.
  std::optional<std::pair<tir::Buffer, core::Expr>> Flatten(
      const tir::Buffer& buffer, const std::vector<tir::Expr>& indices,
      const std::optional<core::Expr>& known) {
    const auto shape = views_->ShapeOf(buffer);
    std::vector<core::Expr> lifted;
    for (const tir::Expr& index : indices) {
      if (const auto value = translator_->Lift(index)) lifted.push_back(*value);
    }
    if (!shape || lifted.size() != indices.size()) return std::nullopt;
    return std::pair(views_->ViewOf(buffer, *shape), known ? *known : Offset(lifted, *shape));
  }

  // The part that depends on the row alone is computed for both rows, and then one is picked.
  core::Expr Offset(const std::vector<core::Expr>& indices, const std::vector<core::Expr>& shape) {
    const auto scaled = [this](const core::Expr& offset, const core::Expr& size) {
      // A constant stride stays in sight, as it tells the alignment. Adjacent pixels do too.
      if (size.AsConstant().value_or(INT64_MAX) < kWordBytes && element_->next_row.empty())
        return offset * size;
      const core::Expr product = Hold(offset, work_->types.offset) * size;
      return size.AsConstant() ? product : Hold(product, work_->types.offset);
    };
    const auto is_row_work = [this](const core::Expr& index) {
      return std::none_of(element_->at.begin(), element_->at.end(), [&](const auto& entry) {
        return index.DependsOn(entry.first) && element_->next_row.count(entry.first) == 0;
      });
    };
    const core::Substitution next_row = InNextRow(*element_);
    core::Expr here;
    core::Expr next;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      here = scaled(here, shape[axis]);
      next = scaled(next, shape[axis]);
      if (is_row_work(indices[axis])) {
        here = here + Index(indices[axis], element_->at);
        next = next + Index(indices[axis], next_row);
      } else {
        here = next = Either(here, next, work_->types.offset) + Integer(indices[axis]);
      }
    }
    return Either(here, next, work_->types.offset);
  }

  core::Expr Either(const core::Expr& here, const core::Expr& next, tir::DataType dtype) {
    if (here == next) return here;
    return Hold(core::Select(element_->in_next_row, Hold(next, dtype), Hold(here, dtype)), dtype);
  }

  core::Expr Integer(const core::Expr& expr) {
    return Either(Index(expr, element_->at), Index(expr, InNextRow(*element_)),
                  work_->types.coordinate);
  }

  core::Expr Index(const core::Expr& expr, const core::Substitution& at) {
    const core::Expr placed = core::Substitute(expr, at);
    if (const auto known = indices_.find(placed); known != indices_.end()) return known->second;
    const core::Expr cheapest = core::Branchless(placed, simplify_.facts());
    core::Expr index =
        core::Substitute(Truncating(cheapest, simplify_.facts()), work_->types.sizes);
    if (!index.IsLinearInSymbols() && !IsCounted(index) &&
        !core::MayDivideByZero(cheapest, work_->size_facts)) {
      index = registers_.Keep(index, work_->types.coordinate);
    }
    return indices_.emplace(placed, index).first->second;
  }

  bool IsCounted(const core::Expr& value) const {
    return std::any_of(counters_.begin(), counters_.end(),
                       [&value](core::SymbolId id) { return value.DependsOn(id); });
  }

  // A division that may fail stays under its guards, and a sum's counter in its sum.
  core::Expr Hold(const core::Expr& value, tir::DataType dtype) {
    return IsCounted(value) || core::MayDivideByZero(value, core::Facts())
               ? value
               : registers_.Keep(value, dtype);
  }

  core::Cond Test(const core::Cond& cond) {
    const auto at = [&](const core::Cond& part, const core::Substitution& values) {
      const auto held = [this](const core::Atom& atom) {
        const core::Expr value(atom);
        return atom->IsChoice() ? Hold(value, work_->types.coordinate) : value;
      };
      return core::Substitute(simplify_(core::Substitute(part, values)), work_->types.sizes)
          .Map([&](const core::Expr& e) {
            return core::Cond::NonNegative(core::MapAtoms(e, held));
          });
    };
    const core::Cond& in_next_row = element_->in_next_row;
    core::Cond test;
    for (const core::Cond& part : cond.Conjuncts()) {
      const core::Cond here = at(part, element_->at);
      const core::Cond next = at(part, InNextRow(*element_));
      test = test && (here == next ? here : (in_next_row && next) || (!in_next_row && here));
    }
    return test;
  }

  const ThreadWork* work_;
  Registers registers_;
  Translator* translator_;
  FlatViews* views_;
  core::Simplifier simplify_;
  const Element* element_ = nullptr;
  std::map<core::Expr, core::Expr, core::StructuralOrder> indices_;
  std::map<core::Cond, std::vector<std::pair<tir::Expr, tir::Expr>>, core::StructuralOrder>
      choices_;
  std::vector<FlatAccess> loads_;
  std::vector<std::vector<FlatAccess>> stores_;
  // In the order in which they run.
  std::vector<tir::Stmt> loaded_;
  std::vector<tir::Stmt> computed_;
  std::vector<tir::Stmt> stored_;
  std::set<core::SymbolId> counters_;
  // The current element's early load, and the register that holds it.
  std::optional<std::pair<tir::Load, tir::Load>> early_;
};

}  // namespace

tir::Stmt EmitThread(const std::vector<tir::Store>& stores, const ThreadWork& work,
                     Registers registers, FlatViews& views) {
  if (stores.empty()) return tir::NoOp();
  return ThreadEmitter(work, std::move(registers), views).Emit(stores);
}

}  // namespace padsched
