#include "kernel/gpu/window_plan.h"

#include "lift/refusal.h"

namespace padsched {

WindowPlan::WindowPlan(const BlockAnalysis& stage, const SlidingWindow& window,
                       const GpuShape& shape)
    : stage_(&stage), window_(&window), sizes_(SizesOf(stage)) {
  cell.assign(sizes_.size(), 1);
  threads = cell;
  // Scalar stores are coalesced only if adjacent threads make them.
  cell.back() = std::gcd<int64_t>(sizes_.back().AsConstant().value_or(1), shape.lanes);
  const auto fits = [&] { return Bytes() <= static_cast<double>(shape.limits.shared_bytes); };
  if (!fits()) cell.back() = 1;
  if (!fits()) throw Refusal("its window does not fit in shared memory");
  const auto grow = [&](Extents& extents, size_t axis) {
    if (Box()[axis] >= sizes_[axis].AsConstant().value_or(INT64_MAX)) return false;
    extents[axis] *= 2;
    if (fits() && Volume(threads) <= shape.threads) return true;
    extents[axis] /= 2;
    return false;
  };
  // Channels get a memory sector, and the rest of the room goes to the axes that share loads.
  const size_t last = sizes_.size() - 1;
  while (Box()[last] < (Slides(last) ? kWarp : kWarp / 4) && grow(threads, last)) continue;
  for (bool grew = true; grew;) {
    grew = false;
    for (const size_t axis : ByGain()) {
      const bool takes_rows = axis != last && Slides(axis) && Volume(threads) == shape.threads &&
                              Volume(cell) < int64_t{shape.lanes} * shape.rows;
      grew = grew || grow(takes_rows ? cell : threads, axis);
    }
  }
}

Extents WindowPlan::Box() const {
  Extents box = cell;
  for (size_t axis = 0; axis < box.size(); ++axis) box[axis] *= threads[axis];
  return box;
}

int64_t WindowPlan::Reach(const LinearIndex& index, size_t i) const {
  const int64_t count =
      i < cell.size() ? cell[i] * threads[i] : stage_->axes[i].range.Extent().constant();
  return index.slopes[i] * (count - 1);
}

Extents WindowPlan::InputBox() const {
  Extents box;
  for (const LinearIndex& index : window_->indices) {
    box.push_back(1);
    for (size_t i = 0; i < index.slopes.size(); ++i) box.back() += std::abs(Reach(index, i));
  }
  return box;
}

double WindowPlan::Bytes() const {
  const Extents box = InputBox();
  const double volume = std::accumulate(box.begin(), box.end(), 1.0, std::multiplies<>());
  return volume > INT32_MAX ? volume
                            : static_cast<double>(BytesOf(box, window_->input.element_type()));
}

bool WindowPlan::Slides(size_t axis) const {
  return std::any_of(window_->indices.begin(), window_->indices.end(), [&](const auto& index) {
    const auto taps = index.slopes.begin() + static_cast<std::ptrdiff_t>(cell.size());
    return index.slopes[axis] != 0 &&
           std::count(taps, index.slopes.end(), 0) != index.slopes.end() - taps;
  });
}

std::vector<size_t> WindowPlan::ByGain() {
  std::vector<size_t> order = InOrder(cell.size());
  std::vector<double> bytes;
  for (int64_t& count : threads) {
    count *= 2;
    bytes.push_back(Bytes());
    count /= 2;
  }
  std::sort(order.begin(), order.end(), [&bytes](size_t a, size_t b) {
    return std::pair(bytes[a], a) < std::pair(bytes[b], b);
  });
  return order;
}

}  // namespace padsched
