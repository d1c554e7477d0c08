#include "kernel/gpu/box_plan.h"

#include <cmath>

#include "core/checked.h"
#include "kernel/gpu/sweep_outline.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

// In the issue slots of one thread, roughly as an H100 has them: what it can issue while a byte
// moves, while a kernel starts, and for the indices of a cell and the start of a block.
constexpr double kSlotsPerByte = 11;
constexpr double kSlotsPerLaunch = 6e7;
constexpr double kSlotsPerCell = 30;
constexpr double kSlotsPerBlock = 4000;
// Memory comes in sectors, and a row that ends within one wastes about as much.
constexpr double kSectorBytes = 32;
// Fewer blocks take no less time, as the large GPUs have about so many multiprocessors.
constexpr double kLeastBlocks = 128;
// Each holds so many blocks and so much of their tiles, and needs so many threads to keep busy.
constexpr double kMostResidentBlocks = 32;
constexpr double kResidentBytes = 228 * 1024;
constexpr double kBusyThreads = 512;
constexpr int64_t kMostUnsharedBoxes = 4;
constexpr double kTypicalSide = 256;

double ElementSize(const tir::Buffer& buffer) { return buffer.element_type().bits() / 8.0; }

int64_t InWarps(int64_t threads) { return core::CeilDiv(threads, kWarp) * kWarp; }

class BoxSearch {
 public:
  BoxSearch(const BoxProgram& program, const GpuShape& shape) : program_(&program), shape_(&shape) {
    for (size_t i = 0; i < program.sweeps.size(); ++i)
      outlines_.push_back(OutlineOf(program, i, shape));
  }

  BoxPlan Best() {
    Extents threads;
    Try(threads);
    if (!best_) throw Refusal("its tiles do not fit in shared memory");
    best_->beats_a_kernel_each = program_->sweeps.size() == 1 || best_arithmetic_ <= SlotsApart();
    return *best_;
  }

 private:
  const Outline& Last() const { return outlines_.back(); }

  bool HasHalo(size_t axis) const {
    for (size_t i = 0; i < outlines_.size(); ++i) {
      const std::vector<Span>& spans = program_->sweeps[i].spans;
      for (size_t own = 0; own < spans.size(); ++own) {
        if (spans[own].along == axis && HaloOf(outlines_[i], own) > 0) return true;
      }
    }
    return false;
  }

  // A symbolic batch may be of one, so its axis gets no threads.
  std::set<int64_t> Candidates(size_t axis) const {
    const auto size = Last().sizes[axis].AsConstant();
    if (!size && axis + 1 < Last().column && !HasHalo(axis)) return {1};
    const int64_t cells = core::CeilDiv(size.value_or(INT32_MAX), Last().cell[axis]);
    std::set<int64_t> counts;
    for (int64_t most = 1; most <= shape_->threads; most *= 2) {
      const int64_t even = core::CeilDiv(cells, core::CeilDiv(cells, most));
      counts.insert(std::min({even + (even % 2), most, cells}));
    }
    return counts;
  }

  void Try(Extents& threads) {
    if (threads.size() < Last().sizes.size()) {
      for (const int64_t count : Candidates(threads.size())) {
        threads.push_back(count);
        if (Volume(threads) <= shape_->threads) Try(threads);
        threads.pop_back();
      }
      return;
    }
    const BoxPlan plan = Laid(threads);
    const double shared_bytes = SharedBytes(plan);
    if (shared_bytes > static_cast<double>(shape_->limits.shared_bytes)) return;
    const auto [kept, reduced] = Boxes(plan.box);
    const double arithmetic =
        std::max(kept * reduced, kLeastBlocks) * Arithmetic(plan, shared_bytes);
    const double slots = arithmetic + (kept * reduced * Traffic(plan) * kSlotsPerByte) +
                         SlotsOfParts(plan, kept, reduced);
    if (best_ && slots >= best_slots_) return;
    best_ = plan;
    best_slots_ = slots;
    best_arithmetic_ = arithmetic;
  }

  BoxPlan Laid(const Extents& threads) const {
    BoxPlan plan{threads, std::vector<SweepPlan>(outlines_.size())};
    for (size_t axis = 0; axis < threads.size(); ++axis) plan.box[axis] *= Last().cell[axis];
    for (size_t i = 0; i < outlines_.size(); ++i) CoverSpans(i, plan);
    for (size_t i = 0; i < outlines_.size(); ++i) {
      for (const Footprint& read : outlines_[i].reads) {
        if (read.sweep) MakeRoom(read, i, *read.sweep, plan);
      }
    }
    for (size_t i = 0; i < outlines_.size(); ++i) {
      SweepPlan& own = plan.sweeps[i];
      const size_t column = outlines_[i].column;
      const int64_t lanes = own.cell[column];
      const int64_t before =
          core::FloorRemainder(own.tile_start[column] - own.start[column], lanes);
      own.tile_start[column] -= before;
      own.tile[column] = core::CeilDiv(own.tile[column] + before, lanes) * lanes;
    }
    plan.threads = ThreadsOf(plan);
    return plan;
  }

  // A small box under a deep chain, or one with strides, has work for more threads than cells.
  int64_t ThreadsOf(const BoxPlan& plan) const {
    const int64_t last = Volume(plan.sweeps.back().cells);
    int64_t most = 0;
    for (const SweepPlan& sweep : plan.sweeps) most = std::max(most, Volume(sweep.cells));
    if (!program_->endings.empty() || most < 2 * last) return last;
    const int64_t even = core::CeilDiv(most, core::CeilDiv(most, shape_->threads));
    return std::max(last, std::min<int64_t>(InWarps(even), shape_->threads));
  }

  void CoverSpans(size_t i, BoxPlan& plan) const {
    const Outline& outline = outlines_[i];
    SweepPlan& own = plan.sweeps[i];
    own.cell = outline.cell;
    for (size_t axis = 0; axis < own.cell.size(); ++axis) {
      const auto& [along, reach] = program_->sweeps[i].spans[axis];
      const int64_t length = along ? Last().sizes[*along].AsConstant().value_or(INT64_MAX) : 1;
      const int64_t count = along ? std::min(plan.box[*along], length) : 1;
      int64_t begin = reach.first;
      int64_t end = ((count - 1) * reach.scale) + reach.last + 1;
      if (count == length && !reach.is_ring) {
        begin = std::max<int64_t>(begin, 0);
        end = std::min(end, outline.sizes[axis].AsConstant().value_or(end));
      }
      if (axis == outline.column && i + 1 < outlines_.size())
        begin -= core::FloorRemainder(begin + outline.shift, own.cell[axis]);
      own.start.push_back(begin);
      own.cells.push_back(std::max<int64_t>(core::CeilDiv(end - begin, own.cell[axis]), 1));
      own.tile.push_back(own.cells[axis] * own.cell[axis]);
    }
    own.tile_start = own.start;
  }

  void MakeRoom(const Footprint& read, size_t consumer, size_t producer, BoxPlan& plan) const {
    const SweepPlan& reader = plan.sweeps[consumer];
    SweepPlan& own = plan.sweeps[producer];
    for (size_t axis = 0; axis < read.steps.size(); ++axis) {
      const auto& step = read.steps[axis];
      const auto& along = program_->sweeps[producer].spans[axis].along;
      if (!step || !along || along != program_->sweeps[consumer].spans[step->first].along) continue;
      const core::Interval needed = step->second.Over(
          reader.start[step->first], reader.cells[step->first] * reader.cell[step->first]);
      const int64_t end = std::max(own.tile_start[axis] + own.tile[axis], needed.end.constant());
      own.tile_start[axis] = std::min(own.tile_start[axis], needed.begin.constant());
      own.tile[axis] = end - own.tile_start[axis];
    }
  }

  static double Elements(const Extents& extents) {
    return std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies<>());
  }

  double SharedBytes(const BoxPlan& plan) const {
    constexpr double kAlignment = 64;
    double totals = Elements(plan.sweeps.back().cells);
    for (size_t axis = 0; axis < plan.box.size(); ++axis)
      totals *= program_->is_reduced[axis] ? 1 : static_cast<double>(Last().cell[axis]);
    double bytes = 0;
    for (size_t i = 0; i < outlines_.size(); ++i) {
      for (const Member& member : program_->sweeps[i].members) {
        // Each round of combining totals has at most an eighth of the one before.
        const double count = member.total ? totals * 8 / 7 : Elements(plan.sweeps[i].tile);
        if (member.total || member.is_tiled)
          bytes += (count * ElementSize(member.output)) + kAlignment;
      }
    }
    return bytes;
  }

  // Along the axes that stay, and along those that are reduced. A symbolic batch is large.
  std::pair<double, double> Boxes(const Extents& box) const {
    std::pair<double, double> boxes{1, 1};
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const auto size = Last().sizes[axis].AsConstant();
      (program_->is_reduced[axis] ? boxes.second : boxes.first) *=
          size ? static_cast<double>(core::CeilDiv(*size, box[axis]))
               : (kTypicalSide / static_cast<double>(box[axis])) + 0.5;
    }
    (program_->endings.empty() ? boxes.first : boxes.second) *= Batch();
    return boxes;
  }

  double Batch() const { return Product(Last().sizes).AsConstant() ? 1 : kTypicalSide; }

  double Arithmetic(const BoxPlan& plan, double shared_bytes) const {
    const double blocks = std::min(kResidentBytes / (shared_bytes + 1), kMostResidentBlocks);
    double slots = kSlotsPerBlock;
    for (size_t i = 0; i < outlines_.size(); ++i) {
      const SweepPlan& own = plan.sweeps[i];
      const int64_t busy = std::min(plan.threads, Volume(own.cells));
      const auto launched = static_cast<double>(InWarps(busy));
      const double waiting = std::max(kBusyThreads / (blocks * launched), 1.0);
      slots += waiting * launched / static_cast<double>(busy) * Elements(own.cells) *
               (kSlotsPerCell + (Elements(own.cell) * outlines_[i].slots));
    }
    return slots;
  }

  static double BytesOfRows(const tir::Buffer& buffer, const Extents& extents) {
    const std::vector<tir::Expr> shape = buffer.shape();
    double rows = 1;
    double run = ElementSize(buffer);
    bool is_contiguous = true;
    for (size_t axis = shape.size(); axis-- > 0;) {
      const int64_t size = shape[axis].AsInt().value_or(INT64_MAX);
      (is_contiguous ? run : rows) *= static_cast<double>(std::min(extents[axis], size));
      is_contiguous = is_contiguous && extents[axis] >= size;
    }
    return rows * (run + kSectorBytes);
  }

  double Traffic(const BoxPlan& plan) const {
    double bytes = 0;
    for (size_t i = 0; i < outlines_.size(); ++i) {
      const SweepPlan& own = plan.sweeps[i];
      for (const Member& member : program_->sweeps[i].members)
        bytes += member.is_written ? BytesOfRows(member.output, plan.box) : 0;
      for (const Footprint& read : outlines_[i].reads) {
        if (read.sweep) continue;
        Extents extents;
        for (const auto& step : read.steps) {
          const int64_t count = step ? own.cells[step->first] * own.cell[step->first] : 1;
          extents.push_back(step ? step->second.Over(0, count).Extent().constant() : 1);
        }
        bytes += BytesOfRows(read.buffer, extents);
      }
    }
    return bytes;
  }

  double SlotsOfParts(const BoxPlan& plan, double kept, double reduced) const {
    const auto whole = [](double count) { return std::llround(std::min(count, 1e15)); };
    const int64_t parts = PartsOfTotal(whole(kept), whole(reduced)).constant();
    double totals = kept * static_cast<double>(parts);
    for (size_t axis = 0; axis < plan.box.size(); ++axis)
      totals *= program_->is_reduced[axis] ? 1 : static_cast<double>(plan.box[axis]);
    return parts == 1 ? 0 : kSlotsPerLaunch + (totals * 2 * kWordBytes * kSlotsPerByte);
  }

  // With a kernel for each sweep, which moves what it reads and writes once.
  double SlotsApart() const {
    const auto elements = [this](const Outline& outline) {
      double count = Batch();
      for (const core::Expr& size : outline.sizes)
        count *= size.AsConstant() ? static_cast<double>(size.constant()) : kTypicalSide;
      return std::max(count, kLeastBlocks * kWarp * Elements(outline.cell));
    };
    double slots = -kSlotsPerLaunch;
    for (size_t i = 0; i < outlines_.size(); ++i) {
      double bytes = 0;
      for (const Footprint& read : outlines_[i].reads) {
        const auto moves = [](const auto& step) { return step.has_value(); };
        bytes +=
            std::any_of(read.steps.begin(), read.steps.end(), moves) ? ElementSize(read.buffer) : 0;
      }
      for (const Member& member : program_->sweeps[i].members)
        bytes += member.is_written || member.is_tiled ? ElementSize(member.output) : 0;
      const double own = outlines_[i].slots + (kSlotsPerCell / Elements(outlines_[i].cell));
      slots += kSlotsPerLaunch + (elements(outlines_[i]) * (own + (bytes * kSlotsPerByte)));
    }
    return slots;
  }

  const BoxProgram* program_;
  const GpuShape* shape_;
  std::vector<Outline> outlines_;
  std::optional<BoxPlan> best_;
  double best_slots_ = 0;
  double best_arithmetic_ = 0;
};

}  // namespace

BoxPlan PlanBox(const BoxProgram& program, const GpuShape& shape) {
  return BoxSearch(program, shape).Best();
}

core::Expr PartsOfTotal(const core::Expr& kept_boxes, const core::Expr& reduced_boxes) {
  const core::Expr room = core::FloorDiv(kEnoughBlocks, core::Max(kept_boxes, 1));
  return core::Select(
      core::Less(kept_boxes, kEnoughBlocks / 4) && core::Less(kMostUnsharedBoxes, reduced_boxes),
      core::Min(room, reduced_boxes), 1);
}

}  // namespace padsched
