#include "transform/alignment.h"

#include "lift/refusal.h"
#include "tir/walk.h"

namespace padsched {
namespace {

int BytesOfType(tir::DataType dtype) { return std::max(dtype.bits() * dtype.lanes() / 8, 1); }

// Each argument and each view of one, with the argument.
std::vector<std::pair<tir::Buffer, tir::Buffer>> NamesOfArguments(const tir::Function& function) {
  std::vector<std::pair<tir::Buffer, tir::Buffer>> names;
  for (const tir::Var& param : function.params()) {
    if (const auto buffer = param.As<tir::Buffer>()) names.emplace_back(*buffer, *buffer);
  }
  tir::Walk(function.body(), [&names](const tir::Node& node) {
    const auto view = node.As<tir::Declaration>();
    const auto match = node.As<tir::MatchBuffer>();
    if (!view && !match) return !tir::IsExpr(node);
    const tir::Expr source = view ? view->pointer() : match->source();
    const auto known = std::find_if(names.begin(), names.end(), [&source](const auto& name) {
      return tir::Mentions(source, name.first);
    });
    if (known != names.end())
      names.emplace_back(view ? view->buffer() : match->buffer(), tir::Buffer(known->second));
    return false;
  });
  return names;
}

}  // namespace

tir::Function WithUnalignedArguments(const tir::Function& function) {
  tir::Replacements relaxed;
  for (const auto& [buffer, argument] : NamesOfArguments(function)) {
    const int bytes = BytesOfType(buffer.element_type().WithLanes(1));
    if (buffer.alignment() > bytes) relaxed.emplace(buffer.id(), buffer.WithAlignment(bytes));
  }
  return tir::Replace(function, relaxed);
}

std::vector<tir::Stmt> AlignmentChecks(const tir::Function& function) {
  std::unordered_map<const void*, int> widest;
  tir::Walk(function.body(), [&widest](const tir::Node& node) {
    const auto load = node.As<tir::Load>();
    const auto store = node.As<tir::Store>();
    if (!load && !store) return true;
    // Any other vector is moved element by element.
    const std::vector<tir::Expr> indices = load ? load->indices() : store->indices();
    if (!indices.empty() && indices.back().dtype().lanes() > 1 && !tir::IsUnitRamp(indices.back()))
      return true;
    int& bytes = widest[(load ? load->buffer() : store->buffer()).id()];
    bytes = std::max(bytes, BytesOfType(load ? load->dtype() : store->value().dtype()));
    return true;
  });
  std::vector<tir::Buffer> arguments;
  for (const auto& [buffer, argument] : NamesOfArguments(function)) {
    const int own = widest[buffer.id()];
    int& bytes = widest[argument.id()];
    bytes = std::max(bytes, own);
    if (bytes > BytesOfType(argument.element_type()) && !tir::Contains(arguments, argument))
      arguments.push_back(argument);
  }
  if (arguments.empty()) return {};
  const tir::Addresses addresses = tir::AddressesOf(arguments);
  std::vector<tir::Stmt> checks{addresses.setup};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const int bytes = widest[arguments[i].id()];
    const tir::Expr excess =
        tir::Binary::Make(tir::Kind::kBitwiseAnd, addresses.values[i], bytes - 1);
    checks.push_back(tir::AssertValue(
        tir::Binary::Make(tir::Kind::kEqual, excess, 0),
        "the data of " + Quoted(arguments[i].name()) + " is not aligned to " +
            std::to_string(bytes) + " bytes, as the kernel's vectors need: pass a copy of it"));
  }
  return checks;
}

}  // namespace padsched
