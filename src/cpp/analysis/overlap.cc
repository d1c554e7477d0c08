#include "analysis/overlap.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Contains;
using tir::Kind;

// The argument or allocation that `buffer` names. Nothing for a view of a raw pointer.
std::optional<tir::Buffer> OwnerOf(const tir::Buffer& buffer, const tir::Function& function) {
  const auto root = function.body().As<tir::Realize>();
  if (Contains(function.params(), buffer) ||
      (root && Contains(root->block().allocations(), buffer)))
    return buffer;
  std::optional<tir::Buffer> owner;
  tir::Walk(function.body(), [&](const tir::Node& node) {
    if (tir::IsExpr(node) || !Contains(tir::DefinitionsIn(node), buffer)) return !tir::IsExpr(node);
    owner = buffer;
    if (const auto view = node.As<tir::Declaration>()) {
      const std::vector<tir::Buffer> sources = tir::Collect<tir::Buffer>(view->pointer());
      owner = sources.size() == 1 ? OwnerOf(sources[0], function) : std::nullopt;
    } else if (const auto block = node.As<tir::Block>()) {
      for (const tir::MatchBuffer& match : block->matches()) {
        if (match.buffer().SameAs(buffer)) owner = OwnerOf(match.source(), function);
      }
    }
    return false;
  });
  return owner;
}

std::vector<tir::Buffer> WrittenArguments(const tir::Function& function,
                                          const std::vector<tir::Buffer>& arguments) {
  std::vector<tir::Buffer> written;
  for (const tir::Call& call : tir::Collect<tir::Call>(function.body())) {
    if (call.MayWriteState()) return arguments;
  }
  for (const tir::Store& store : tir::Collect<tir::Store>(function.body())) {
    const auto owner = OwnerOf(store.buffer(), function);
    if (!owner) return arguments;
    if (Contains(arguments, *owner)) written.push_back(*owner);
  }
  return written;
}

// The address of its lowest byte, and the one past its highest.
std::pair<tir::Expr, tir::Expr> AddressRange(const tir::Buffer& buffer, const tir::Expr& start) {
  const auto apply = [](Kind kind, const tir::Expr& a, const tir::Expr& b) -> tir::Expr {
    return tir::Binary::Make(kind, tir::Cast(tir::kInt64, a), tir::Cast(tir::kInt64, b));
  };
  const tir::Expr zero = tir::IntConstant(tir::kInt64, 0);
  const tir::Expr one = tir::IntConstant(tir::kInt64, 1);
  const std::vector<tir::Expr> shape = buffer.shape();
  const std::vector<tir::Expr> strides = buffer.strides();
  tir::Expr first = zero;
  tir::Expr count = one;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides.empty()) {
      count = apply(Kind::kMul, count, shape[axis]);
      continue;
    }
    const tir::Expr reach = apply(Kind::kMul, apply(Kind::kSub, shape[axis], one), strides[axis]);
    first = apply(Kind::kAdd, first, apply(Kind::kMin, reach, zero));
    count = apply(Kind::kAdd, count, apply(Kind::kMax, reach, zero));
  }
  const tir::DataType element = buffer.element_type();
  const tir::Expr bytes = tir::IntConstant(tir::kInt64, (element.bits() * element.lanes() + 7) / 8);
  const auto address = [&](const tir::Expr& position) {
    return apply(Kind::kAdd, start,
                 apply(Kind::kMul, apply(Kind::kAdd, buffer.offset(), position), bytes));
  };
  return {address(first), address(count)};
}

}  // namespace

Overlap OverlapOf(const tir::Buffer& a, const tir::Buffer& b, const tir::Function& function) {
  if (a.SameAs(b)) return Overlap::kShared;
  const auto first = OwnerOf(a, function);
  const auto second = OwnerOf(b, function);
  if (!first || !second || first->SameAs(*second)) return Overlap::kShared;
  const bool are_arguments =
      Contains(function.params(), *first) && Contains(function.params(), *second);
  return are_arguments && !function.IsAliasFree() ? Overlap::kArguments : Overlap::kNone;
}

bool MayBeOneTensor(const tir::Buffer& a, const tir::Buffer& b, const tir::Function& function) {
  if (OverlapOf(a, b, function) != Overlap::kArguments) return false;
  const tir::Buffer first = OwnerOf(a, function).value_or(a);
  const tir::Buffer second = OwnerOf(b, function).value_or(b);
  const std::vector<tir::Expr> sizes = first.shape();
  const std::vector<tir::Expr> others = second.shape();
  const auto may_equal = [](const tir::Expr& size, const tir::Expr& other) {
    return tir::Simplified(tir::Binary::Make(Kind::kSub, tir::Cast(tir::kInt64, size),
                                             tir::Cast(tir::kInt64, other)))
               .AsInt()
               .value_or(0) == 0;
  };
  return first.element_type() == second.element_type() &&
         std::equal(sizes.begin(), sizes.end(), others.begin(), others.end(), may_equal);
}

bool IsArgument(const tir::Buffer& buffer, const tir::Function& function) {
  const auto owner = OwnerOf(buffer, function);
  return owner && Contains(function.params(), *owner);
}

std::optional<ArgumentTest> DisjointArguments(const tir::Function& function) {
  tir::Expr disjoint = tir::BoolConstant(true);
  if (function.IsAliasFree()) return ArgumentTest{tir::NoOp(), disjoint};
  std::vector<tir::Buffer> arguments;
  for (const tir::Var& param : function.params()) {
    const auto buffer = param.As<tir::Buffer>();
    if (buffer && buffer->HasLayout()) return std::nullopt;
    if (buffer) arguments.push_back(*buffer);
  }
  if (arguments.empty()) return ArgumentTest{tir::NoOp(), disjoint};
  const tir::Addresses addresses = tir::AddressesOf(arguments);
  const std::vector<tir::Buffer> written = WrittenArguments(function, arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!Contains(written, arguments[i]) && !Contains(written, arguments[j])) continue;
      const auto [begin, end] = AddressRange(arguments[i], addresses.values[i]);
      const auto [other_begin, other_end] = AddressRange(arguments[j], addresses.values[j]);
      disjoint = tir::And(disjoint, tir::Or(tir::Binary::Make(Kind::kLessEqual, end, other_begin),
                                            tir::Binary::Make(Kind::kLessEqual, other_end, begin)));
    }
  }
  return ArgumentTest{addresses.setup, disjoint};
}

}  // namespace padsched
