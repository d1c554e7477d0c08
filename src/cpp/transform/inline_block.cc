#include "transform/inline_block.h"

#include <algorithm>

#include "analysis/overlap.h"
#include "lift/directives.h"
#include "lift/refusal.h"
#include "tir/walk.h"
#include "transform/instance.h"
#include "workarounds/wrap_around.h"

namespace padsched {
namespace {

void CheckUnwritten(const std::vector<tir::Buffer>& buffers, const tir::Store& store,
                    const tir::Function& function) {
  const std::string write = "another block writes " + Quoted(store.buffer().name());
  for (const tir::Buffer& buffer : buffers) {
    const Overlap overlap = OverlapOf(buffer, store.buffer(), function);
    if (overlap == Overlap::kNone) continue;
    if (buffer.SameAs(store.buffer())) throw Refusal(write);
    throw Refusal(write + ", which may overlap " + Quoted(buffer.name()) +
                  (overlap == Overlap::kArguments ? " as the function lacks `tirx.noalias`" : ""));
  }
}

void CheckInlinable(const BlockAnalysis& analysis, const tir::Store& store) {
  const auto root = analysis.site.path.at(1).To<tir::Block>();
  if (!tir::Contains(root.allocations(), store.buffer()))
    throw Refusal("its buffer is not the function's own");
  if (!StoresAtOwnIterators(analysis)) throw Refusal("it does not store at its own iterators");
  const std::vector<tir::Buffer> inputs = tir::Collect<tir::Buffer>(store.value());
  bool is_later = false;
  const auto check = [&](const tir::Node& node) {
    if (node.SameAs(analysis.site.realize())) {
      is_later = true;
      return false;
    }
    if (const auto other = node.As<tir::Store>()) {
      CheckUnwritten({store.buffer()}, *other, analysis.site.function);
      if (is_later) CheckUnwritten(inputs, *other, analysis.site.function);
    }
    if (const auto call = node.As<tir::Call>(); call && !call->IsPure())
      throw Refusal("the function makes a call that may touch its buffers");
    return true;
  };
  // After its last reader, its inputs may change, as they do for the next time step.
  const std::vector<tir::Stmt> nests = tir::StatementsOf(root.body());
  const auto reads_it = [&store](const tir::Stmt& nest) {
    return tir::Mentions(nest, store.buffer());
  };
  const bool has_views = !root.matches().empty() ||
                         !std::all_of(nests.begin(), nests.end(), [](const tir::Stmt& nest) {
                           return tir::For::Matches(nest) || tir::Realize::Matches(nest);
                         });
  const auto unread = std::find_if(nests.rbegin(), nests.rend(), reads_it).base();
  for (auto nest = nests.begin(); nest != nests.end(); ++nest) {
    if (nest == unread && !has_views) is_later = false;
    tir::Walk(*nest, check);
  }
}

// The policy that a consumer's loop inherits from the axes of the producer that it walks.
std::optional<core::Policy> InheritedPolicy(const BlockAnalysis& producer,
                                            const tir::Realize& consumer, const tir::For& loop) {
  const std::vector<tir::IterVar> iterators = consumer.block().iterators();
  const std::vector<tir::Expr> bindings = consumer.bindings();
  for (const tir::Load& load : tir::Collect<tir::Load>(consumer.block().body())) {
    if (!load.buffer().SameAs(producer.body.To<tir::Store>().buffer())) continue;
    const std::vector<tir::Expr> indices = load.indices();
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const auto policy = PolicyOfAxis(producer, axis).value_or(core::Policy::kAuto);
      for (size_t i = 0; i < iterators.size() && policy != core::Policy::kAuto; ++i) {
        const tir::Var var = iterators[i].var();
        if (!iterators[i].IsSpatial() || !tir::Mentions(bindings[i], loop.var()) ||
            !tir::Mentions(indices[axis], var))
          continue;
        // One of several loops that walk a boundary may have nothing to cut.
        const bool is_excused = policy == core::Policy::kAlways && producer.cuts[axis];
        return is_excused ? core::Policy::kWherePossible : policy;
      }
    }
  }
  return std::nullopt;
}

tir::Stmt HandOnPolicies(const BlockAnalysis& producer, const tir::Stmt& code) {
  bool has_policy = false;
  for (size_t axis = 0; axis < producer.axes.size(); ++axis)
    has_policy |= PolicyOfAxis(producer, axis).value_or(core::Policy::kAuto) != core::Policy::kAuto;
  if (!has_policy) return code;
  std::unordered_map<const void*, core::Policy> inherited;
  for (const BlockSite& site : BlocksOf(producer.site.function)) {
    for (const tir::For& loop : site.Loops()) {
      const auto policy = PolicyOf(loop, site.realize())
                              ? std::nullopt
                              : InheritedPolicy(producer, site.realize(), loop);
      if (policy) inherited.emplace(loop.var().id(), *policy);
    }
  }
  return tir::RewriteUpwards(code,
                             [&inherited](const tir::Node& node) -> tir::Node {
                               const auto loop = node.As<tir::For>();
                               if (!loop || inherited.count(loop->var().id()) == 0) return node;
                               return WithPolicy(*loop, inherited.at(loop->var().id()));
                             })
      .To<tir::Stmt>();
}

// A pad spells its iterator several times, so the index of a pad of a pad grows by that factor.
class Growth {
 public:
  void Check(const tir::Expr& value, const tir::Load& load, const tir::Node& instance) {
    const int64_t nodes = Size(instance);
    total_ += nodes;
    const bool multiplies = nodes > std::max(kSmallIndex, 2 * (Size(value) + Size(load)));
    if (multiplies || (total_ > kLargeKernel && total_ > 2 * nodes))
      throw Refusal("its consumer's indices would grow too large to build quickly");
  }

 private:
  // In nodes. Two pads of symbolic size are just within the first.
  static constexpr int64_t kSmallIndex = 1500;
  static constexpr int64_t kLargeKernel = 12000;

  static int64_t Size(const tir::Node& node) {
    return tir::MeasureTree(node, {/*depth=*/500, kLargeKernel * kLargeKernel}).nodes;
  }

  int64_t total_ = 0;
};

// TVM's simplifier tries each division of an int32 or int64 again in each arm of each choice.
void CheckUndivided(const tir::Store& store, const tir::Function& function) {
  const std::vector<tir::Choice> choices = tir::Collect<tir::Choice>(store.value());
  const auto tests_data = [](const tir::Choice& choice) {
    return !tir::Collect<tir::Load>(choice.condition()).empty();
  };
  if (std::none_of(choices.begin(), choices.end(), tests_data)) return;
  for (const tir::Binary& operation : tir::Collect<tir::Binary>(function.body())) {
    if (tir::IsDivision(operation.kind()) && operation.dtype().IsIndex() &&
        tir::Mentions(operation.a(), store.buffer()))
      throw Refusal("a division of its choices would be slow to build");
  }
}

tir::Block WithInputsRead(const tir::Block& block, const tir::Store& store) {
  const auto is_gone = [&store](const tir::BufferRegion& region) {
    return region.buffer().SameAs(store.buffer());
  };
  tir::AccessRegions regions = block.regions();
  if (std::none_of(regions.reads.begin(), regions.reads.end(), is_gone)) return block;
  const std::vector<tir::Buffer> inputs = tir::Collect<tir::Buffer>(store.value());
  const auto is_replaced = [&](const tir::BufferRegion& region) {
    return is_gone(region) || tir::Contains(inputs, region.buffer());
  };
  regions.reads.erase(std::remove_if(regions.reads.begin(), regions.reads.end(), is_replaced),
                      regions.reads.end());
  for (const tir::Buffer& input : inputs) regions.reads.push_back(tir::BufferRegion::Whole(input));
  return block.WithRegions(regions);
}

}  // namespace

tir::Function InlineBlock(const BlockAnalysis& analysis, bool weighs_indices) {
  // As written, so that the checks of its reads still find each division.
  const auto written = analysis.site.block().body().As<tir::Store>();
  const tir::Store store = written.value_or(analysis.body.To<tir::Store>());
  CheckInlinable(analysis, store);
  if (!tir::DefinitionsUnder(store).empty()) throw Refusal("it names values with `let`");
  if (weighs_indices) CheckUndivided(store, analysis.site.function);
  const tir::Function& function = analysis.site.function;
  const tir::Expr value = AsIfLoaded(store.value());
  Growth growth;
  const auto inlined = [&](const tir::Node& node) -> tir::Node {
    if (const auto block = node.As<tir::Block>()) return WithInputsRead(*block, store);
    const auto load = node.As<tir::Load>();
    if (!load || !load->buffer().SameAs(store.buffer())) return node;
    if (!(load->dtype() == store.value().dtype())) throw Refusal("it is read in vectors");
    tir::Node instance = InstanceOf(value, analysis, load->indices());
    if (weighs_indices) growth.Check(value, *load, instance);
    return instance;
  };
  const auto realize = function.body().To<tir::Realize>();
  const tir::Block root = WithInputsRead(realize.block(), store);
  // A function has as many folds as nests, so each looks into the others as little as it can.
  std::vector<tir::Stmt> nests = tir::StatementsOf(root.body());
  for (tir::Stmt& nest : nests) {
    if (!tir::Mentions(nest, store.buffer())) continue;
    nest = tir::Replace(nest, {{analysis.site.Loops().at(0).id(), tir::NoOp()}});
    nest = tir::RewriteUpwards(HandOnPolicies(analysis, nest), inlined).To<tir::Stmt>();
    if (tir::Mentions(nest, store.buffer()))
      throw Refusal("its buffer is used other than by loads");
  }
  std::vector<tir::Buffer> kept;
  for (const tir::Buffer& buffer : root.allocations()) {
    if (!buffer.SameAs(store.buffer())) kept.push_back(buffer);
  }
  return function.WithBody(
      realize.WithBlock(root.WithBody(tir::Seq::Make(nests)).WithAllocations(kept)));
}

}  // namespace padsched
