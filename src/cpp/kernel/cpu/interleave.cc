#include "kernel/cpu/interleave.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "lift/directives.h"
#include "tir/scratch.h"
#include "tir/sum.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Kind;

int LanesOf(const tir::Stmt& stmt) {
  const auto store = stmt.As<tir::Store>();
  return store ? store->value().dtype().lanes() : 0;
}

std::vector<int64_t> Consecutive(int64_t first, int count) {
  std::vector<int64_t> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return picks;
}

// The concatenation of `parts`, with the operations that they share done on all of them at once.
tir::Expr Zip(const std::vector<tir::Expr>& parts) {
  const tir::Expr& first = parts[0];
  const int lanes = first.dtype().lanes() * static_cast<int>(parts.size());
  const auto all = [&parts](const auto& test) {
    return std::all_of(parts.begin(), parts.end(), test);
  };
  const auto zip = [&parts](const auto& operand) {
    std::vector<tir::Expr> operands;
    std::transform(parts.begin(), parts.end(), std::back_inserter(operands), operand);
    return Zip(operands);
  };
  const Kind kind = first.kind();
  const bool are_alike = all([kind](const tir::Expr& part) { return part.kind() == kind; });
  if (are_alike && kind >= Kind::kAdd && kind <= Kind::kBitwiseXor) {
    return tir::Binary::Make(kind, zip([](const tir::Expr& e) { return e.To<tir::Binary>().a(); }),
                             zip([](const tir::Expr& e) { return e.To<tir::Binary>().b(); }));
  }
  const auto operand = [](const tir::Expr& e) { return e.To<tir::Unary>().operand(); };
  if (are_alike && kind == Kind::kCast &&
      all([&](const tir::Expr& e) { return operand(e).dtype() == operand(first).dtype(); })) {
    return tir::Cast(first.dtype().WithLanes(lanes), zip(operand));
  }
  if (const auto sum = first.As<tir::Sum>();
      sum && all([&sum](const tir::Expr& e) {
        const auto other = e.As<tir::Sum>();
        return other && other->counter().SameAs(sum->counter()) &&
               tir::StructurallyEqual(other->count(), sum->count());
      })) {
    return sum->With(sum->count(), zip([](const tir::Expr& e) { return e.To<tir::Sum>().start(); }),
                     zip([](const tir::Expr& e) { return e.To<tir::Sum>().term(); }));
  }
  if (const auto choice = first.As<tir::Choice>();
      choice && choice->is_lazy() && all([&choice](const tir::Expr& e) {
        const auto other = e.As<tir::Choice>();
        return other && tir::StructurallyEqual(other->condition(), choice->condition());
      })) {
    return tir::Choice::Make(
        choice->condition(), zip([](const tir::Expr& e) { return e.To<tir::Choice>().if_true(); }),
        zip([](const tir::Expr& e) { return e.To<tir::Choice>().if_false(); }), /*lazy=*/true);
  }
  if (kind == Kind::kBroadcast &&
      all([&first](const tir::Expr& e) { return tir::StructurallyEqual(e, first); })) {
    return tir::Broadcast(tir::BroadcastValue(first), lanes);
  }
  return tir::Shuffle(parts, Consecutive(0, lanes));
}

tir::Stmt Join(const std::vector<tir::Store>& stores) {
  if (stores.size() == 1) return stores[0];
  std::vector<tir::Expr> values;
  std::transform(stores.begin(), stores.end(), std::back_inserter(values),
                 std::mem_fn(&tir::Store::value));
  const tir::Expr zipped = Zip(values);
  // TVMScript has no type for a `let` of over 64 lanes, and TVM legalizes no bfloat16 inside one.
  const tir::Scratch all = tir::Scratch::OnStack("vectors", zipped.dtype());
  std::vector<tir::Stmt> statements{all.declaration(), all.Write(zipped)};
  int64_t first = 0;
  for (const tir::Store& store : stores) {
    statements.push_back(
        tir::Store::Make(store.buffer(), store.indices(),
                         tir::Shuffle({all.Read()}, Consecutive(first, LanesOf(store)))));
    first += LanesOf(store);
  }
  return tir::Seq::Make(statements);
}

class Interleaver {
 public:
  Interleaver(int count, Translator& translator, bool unrolls = true)
      : count_(count), unrolls_(unrolls), translator_(&translator) {}

  tir::Stmt Visit(const tir::Stmt& stmt) const { return JoinStores(Unroll(stmt)); }

 private:
  // Leaves the vector stores of the outermost sequence unjoined, as more may come beside them.
  tir::Stmt Unroll(const tir::Stmt& stmt) const {
    const auto loop = stmt.As<tir::For>();
    if (!loop) {
      const bool is_sequence = stmt.kind() == Kind::kSeq;
      return tir::Rebuild(stmt,
                          [&](const tir::Node& child) -> tir::Node {
                            if (tir::IsExpr(child)) return child;
                            return is_sequence ? Unroll(child.To<tir::Stmt>())
                                               : Visit(child.To<tir::Stmt>());
                          })
          .To<tir::Stmt>();
    }
    if (loop->annotations().Has(kEdgesKey)) {
      // Few rows run it, so its loops are not worth unrolling.
      return loop->WithBody(Interleaver(count_, *translator_, false).Visit(loop->body()));
    }
    const tir::Stmt body = Unroll(loop->body());
    const std::vector<tir::Stmt> stores = StatementsOf(body);
    const int64_t factor = count_ / static_cast<int64_t>(stores.size());
    const auto iterator = translator_->LiftLoop(*loop);
    if (!unrolls_ || !iterator || factor < 2 || loop->loop_kind() != tir::LoopKind::kSerial ||
        std::any_of(
            stores.begin(), stores.end(), [](const tir::Stmt& s) { return LanesOf(s) < 2; })) {
      return loop->WithBody(JoinStores(body));
    }
    const tir::Var var = loop->var();
    const auto emit = [&](const core::Expr& value) {
      return translator_->Emit(value, var.dtype());
    };
    const auto copies = [&](const core::Expr& first, int64_t number) {
      std::vector<tir::Stmt> all;
      all.reserve(number);
      for (int64_t i = 0; i < number; ++i)
        all.push_back(tir::Replace(body, {{var.id(), emit(first + i)}}));
      return tir::Seq::Make(all);
    };
    const core::Expr& begin = iterator->range.begin;
    const core::Expr trips = core::Max(iterator->range.Extent(), 0);
    const auto fixed = trips.AsConstant();
    if (fixed && *fixed < 2 * factor) return copies(begin, *fixed);
    const core::Expr groups = core::FloorDiv(trips, factor);
    const tir::Stmt whole =
        loop->WithRange(emit(0), emit(groups))
            .WithBody(JoinStores(copies(begin + iterator->Value() * factor, factor)));
    const core::Expr done = begin + groups * factor;
    const tir::Stmt rest =
        fixed ? copies(done, *fixed % factor)
              : loop->WithRange(emit(done), emit(core::FloorMod(trips, factor))).WithBody(body);
    return tir::Seq::Make({tir::Duplicate(whole), rest});
  }

  // Even, so that no vector is left on its own. LLVM would widen five to seven vectors to eight.
  int64_t GroupSize(int64_t left) const {
    const int64_t groups = (left + count_ - 1) / count_;
    const int64_t even = (left + groups - 1) / groups;
    if (even <= 4) return even;
    return left >= 8 && left != 9 ? 8 : 4;
  }

  tir::Stmt JoinStores(const tir::Stmt& stmt) const {
    std::vector<tir::Stmt> statements;
    std::map<int, std::vector<tir::Store>> by_lanes;
    for (const tir::Stmt& part : StatementsOf(stmt)) {
      if (LanesOf(part) < 2) statements.push_back(part);
      if (LanesOf(part) >= 2) by_lanes[LanesOf(part)].push_back(part.To<tir::Store>());
    }
    for (const auto& [lanes, stores] : by_lanes) {
      auto next = stores.begin();
      while (next != stores.end()) {
        const auto end = next + GroupSize(stores.end() - next);
        statements.push_back(Join({next, end}));
        next = end;
      }
    }
    return tir::Seq::Make(statements);
  }

  int count_;
  bool unrolls_;
  Translator* translator_;
};

}  // namespace

tir::Stmt InterleaveVectors(const tir::Stmt& code, int count, Translator& translator) {
  return count < 2 ? code : Interleaver(count, translator).Visit(code);
}

}  // namespace padsched
