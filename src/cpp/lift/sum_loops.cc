#include "lift/sum_loops.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Kind;

struct NotCollapsible : std::exception {};

tir::Expr Zero() { return tir::IntConstant(tir::DataType::Int(32), 0); }

tir::Expr Read(const tir::Buffer& scalar) { return tir::Load::Make(scalar, {Zero()}); }

// Runs statements on expressions in place of numbers.
class Interpreter {
 public:
  void Run(const tir::Stmt& stmt) {
    if (result_) throw NotCollapsible();
    if (const auto seq = stmt.As<tir::Seq>()) {
      for (const tir::Stmt& part : seq->statements()) Run(part);
    } else if (stmt.kind() == Kind::kAllocBuffer) {
      const auto scalar = tir::DefinitionsIn(stmt).at(0).To<tir::Buffer>();
      const std::vector<tir::Expr> shape = scalar.shape();
      if (shape.size() != 1 || shape[0].AsInt() != 1 || scalar.IsSharedByThreads() ||
          !scalar.element_type().RoundsEachOperation()) {
        throw NotCollapsible();
      }
      scalars_.emplace(scalar.id(), std::nullopt);
    } else if (const auto store = stmt.As<tir::Store>()) {
      RunStore(*store);
    } else if (const auto branch = stmt.As<tir::If>()) {
      RunBranch(*branch);
    } else if (const auto loop = stmt.As<tir::For>()) {
      RunLoop(*loop);
    } else {
      throw NotCollapsible();
    }
  }

  const std::optional<tir::Store>& result() const { return result_; }

 private:
  template <typename View>
  View Evaluate(const View& code) const {
    const std::function<tir::Node(const tir::Node&)> visit = [&](const tir::Node& node) {
      if (const auto call = node.As<tir::Call>(); call && !call->IsPure()) throw NotCollapsible();
      if (scalars_.count(node.id()) != 0) throw NotCollapsible();
      const auto load = node.As<tir::Load>();
      const auto scalar = load ? scalars_.find(load->buffer().id()) : scalars_.end();
      if (scalar == scalars_.end()) return tir::MapChildren(node, visit);
      const std::optional<tir::Expr>& value = scalar->second;
      if (!value) throw NotCollapsible();
      return tir::Node(*value);
    };
    return visit(code).template To<View>();
  }

  void RunStore(const tir::Store& store) {
    const auto scalar = scalars_.find(store.buffer().id());
    if (scalar == scalars_.end()) {
      result_ = Evaluate(store);
    } else {
      scalar->second = Evaluate(store.value());
    }
  }

  void RunBranch(const tir::If& branch) {
    const tir::Expr condition = Evaluate(branch.condition());
    Interpreter taken = *this;
    Interpreter other = *this;
    taken.Run(branch.then_case());
    if (const auto otherwise = branch.else_case()) other.Run(*otherwise);
    const auto merge = [&condition](const tir::Expr& a, const tir::Expr& b) {
      return a.SameAs(b) ? a : tir::Choice::Make(condition, a, b, /*lazy=*/true);
    };
    for (auto& [id, value] : scalars_) {
      const std::optional<tir::Expr>& a = taken.scalars_.at(id);
      const std::optional<tir::Expr>& b = other.scalars_.at(id);
      value = a && b ? std::optional(merge(*a, *b)) : std::nullopt;
    }
    if (!taken.result_ && !other.result_) return;
    if (!taken.result_ || !other.result_) throw NotCollapsible();
    const tir::Store a = *taken.result_;
    const tir::Store b = *other.result_;
    if (!tir::StructurallyEqual(tir::Load::Make(a.buffer(), a.indices()),
                                tir::Load::Make(b.buffer(), b.indices()))) {
      throw NotCollapsible();
    }
    result_ = tir::Store::Make(a.buffer(), a.indices(), merge(a.value(), b.value()));
  }

  // The loop may do one thing that outlasts it: add a term to one scalar.
  void RunLoop(const tir::For& loop) {
    std::vector<tir::Buffer> written;
    for (const tir::Store& store : tir::Collect<tir::Store>(loop.body())) {
      if (scalars_.count(store.buffer().id()) != 0) written.push_back(store.buffer());
    }
    if (written.size() != 1 || !loop.min().IsFalse() || !loop.HasUnitStep() ||
        loop.loop_kind() != tir::LoopKind::kSerial || !loop.annotations().empty()) {
      throw NotCollapsible();
    }
    const tir::Buffer& total = written[0];
    const tir::Expr so_far = Read(total);
    Interpreter step = *this;
    step.scalars_.at(total.id()) = so_far;
    step.Run(loop.body());
    const tir::Expr next = step.Evaluate(so_far);
    if (step.result_ || next.kind() != Kind::kAdd) throw NotCollapsible();
    const auto addition = next.To<tir::Binary>();
    if (!addition.a().SameAs(so_far) || tir::Mentions(addition.b(), total)) throw NotCollapsible();
    scalars_.at(total.id()) =
        tir::Sum::Make(loop.var(), Evaluate(loop.extent()), Evaluate(so_far), addition.b());
  }

  // By the buffer's id. Nothing until it is written.
  std::unordered_map<const void*, std::optional<tir::Expr>> scalars_;
  std::optional<tir::Store> result_;
};

bool HoldsSum(const tir::Node& node) { return !tir::Collect<tir::Sum>(node).empty(); }

bool IsLazy(const tir::Expr& expr) {
  return tir::Choice::Matches(expr) && expr.To<tir::Choice>().is_lazy();
}

class Expander {
 public:
  using Assignment = std::function<tir::Stmt(const tir::Expr&)>;

  explicit Expander(MakeScratch make_scratch) : make_scratch_(make_scratch) {}

  // `expr` without its sums, which are computed by what this adds to `setup`.
  tir::Expr Hoist(const tir::Expr& expr, std::vector<tir::Stmt>& setup) const {
    if (!HoldsSum(expr)) return expr;
    const auto sum = expr.As<tir::Sum>();
    if (!sum && !IsLazy(expr)) {
      const auto hoist = [&](const tir::Node& part) { return Hoist(part.To<tir::Expr>(), setup); };
      return tir::MapChildren(expr, hoist).To<tir::Expr>();
    }
    const tir::Scratch result = make_scratch_(sum ? "total" : "chosen", expr.dtype());
    setup.push_back(result.declaration());
    setup.push_back(Assign(sum ? sum->start() : expr,
                           [&result](const tir::Expr& value) { return result.Write(value); }));
    if (sum) AddUp(*sum, result, setup);
    return result.Read();
  }

  tir::Stmt Assign(const tir::Expr& value, const Assignment& assignment) const {
    std::vector<tir::Stmt> statements;
    const auto choice = value.As<tir::Choice>();
    if (choice && choice->is_lazy() && HoldsSum(value)) {
      const tir::Expr condition = Hoist(choice->condition(), statements);
      statements.push_back(tir::If::Make(condition, Assign(choice->if_true(), assignment),
                                         Assign(choice->if_false(), assignment)));
    } else {
      const tir::Expr plain = Hoist(value, statements);
      statements.push_back(assignment(plain));
    }
    return tir::Seq::Make(statements);
  }

 private:
  void AddUp(const tir::Sum& sum, const tir::Scratch& total, std::vector<tir::Stmt>& setup) const {
    const tir::Var counter = sum.counter().Fresh();
    const tir::Expr count = Hoist(sum.count(), setup);
    const tir::Expr term = tir::Replace(sum.term(), {{sum.counter().id(), counter}});
    std::vector<tir::Stmt> step;
    if (const auto inner = term.As<tir::Sum>(); inner && inner->form().continues) {
      AddUp(*inner, total, step);
    } else {
      const tir::SumForm form = sum.form();
      const tir::Expr value = Hoist(term, step);
      const tir::Expr so_far = total.Read();
      step.push_back(total.Write(form.is_total_first
                                     ? tir::Binary::Make(form.operation, so_far, value)
                                     : tir::Binary::Make(form.operation, value, so_far)));
    }
    setup.push_back(tir::For::Make(counter, tir::IntConstant(counter.dtype(), 0),
                                   tir::Cast(counter.dtype(), count), tir::LoopKind::kSerial,
                                   tir::Seq::Make(step)));
  }

  MakeScratch make_scratch_;
};

}  // namespace

tir::Stmt CollapseSumLoops(const tir::Stmt& body) {
  if (body.kind() == Kind::kStore || tir::LoopsUnder(body).empty()) return body;
  try {
    Interpreter interpreter;
    interpreter.Run(body);
    const std::optional<tir::Store>& store = interpreter.result();
    const auto is_summed = [](const tir::Expr& index) { return HoldsSum(index); };
    if (!store) return body;
    const std::vector<tir::Expr> indices = store->indices();
    return std::any_of(indices.begin(), indices.end(), is_summed) ? body : tir::Stmt(*store);
  } catch (const NotCollapsible&) {
    return body;
  }
}

tir::Stmt ExpandSums(const tir::Stmt& code, MakeScratch make_scratch) {
  if (!HoldsSum(code)) return code;
  const Expander expander(make_scratch);
  const std::function<tir::Node(const tir::Node&)> visit = [&](const tir::Node& node) -> tir::Node {
    if (tir::IsExpr(node)) return node;
    if (const auto bind = node.As<tir::Bind>()) {
      std::vector<tir::Stmt> statements;
      const tir::Expr value = expander.Hoist(bind->value(), statements);
      statements.push_back(tir::Bind::Make(bind->var(), value));
      return tir::Seq::Make(statements);
    }
    const auto store = node.As<tir::Store>();
    if (!store) return tir::Rebuild(node, visit);
    return expander.Assign(store->value(), [&store](const tir::Expr& value) {
      return tir::Store::Make(store->buffer(), store->indices(), value);
    });
  };
  return visit(code).To<tir::Stmt>();
}

}  // namespace padsched
