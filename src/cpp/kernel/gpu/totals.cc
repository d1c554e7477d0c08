#include "kernel/gpu/totals.h"

#include "core/checked.h"

namespace padsched {
namespace {

using core::Expr;

// The totals that one thread combines between two barriers. Two rounds do for 256 threads.
constexpr int64_t kFanIn = 16;

}  // namespace

Totals::Totals(const BoxProgram& program, const BoxPlan& plan, Launch& launch)
    : launch_(&launch),
      is_reduced_(program.is_reduced),
      threads_(plan.sweeps.back().cells),
      cell_(plan.sweeps.back().cell),
      box_(plan.box) {
  for (const Member& member : program.sweeps.back().members) {
    if (member.total) members_.push_back(member);
  }
  for (size_t axis = 0; axis < box_.size(); ++axis) {
    if (is_reduced_[axis]) cell_[axis] = box_[axis] = 1;
  }
  arrays_ = NewArrays(Volume(cell_), false);
}

Arrays Totals::NewArrays(int64_t size, bool is_shared) const {
  Arrays arrays;
  for (const Member& member : members_) {
    const tir::DataType dtype = member.output.element_type();
    arrays.emplace(member.output.id(), is_shared
                                           ? launch_->arrays().SharedArray("totals", dtype, size)
                                           : launch_->arrays().Array("total", dtype, size));
  }
  return arrays;
}

tir::Expr Totals::Index(const Expr& index) const {
  return launch_->translator().Emit(index, kNarrowIndex);
}

tir::Stmt Totals::Start() const {
  std::vector<tir::Stmt> stores;
  for (const Member& member : members_) {
    if (!member.total) continue;
    const tir::Expr start = member.total->start;
    for (int64_t slot = 0; slot < Volume(cell_); ++slot)
      stores.push_back(tir::Store::Make(arrays_.at(member.output.id()), {Index(slot)}, start));
  }
  return tir::Seq::Make(stores);
}

// As a row of the box's positions for each thread along the reduced axes.
tir::Stmt Totals::Share(const Arrays& shared, Registers registers) const {
  const Exprs digits = Digits(launch_->thread(), {threads_.begin(), threads_.end()},
                              {kNarrowIndex, kNarrowIndex, {}}, registers);
  Expr row;
  Exprs places(1);
  for (size_t axis = 0; axis < digits.size(); ++axis) {
    if (is_reduced_[axis]) {
      row = row * threads_[axis] + digits[axis];
      continue;
    }
    Exprs refined;
    for (const Expr& outer : places) {
      for (int64_t i = 0; i < cell_[axis]; ++i)
        refined.push_back(outer * box_[axis] + digits[axis] * cell_[axis] + i);
    }
    places = std::move(refined);
  }
  std::vector<tir::Stmt> stores;
  for (const Member& member : members_) {
    int64_t slot = 0;
    for (const Expr& place : places) {
      stores.push_back(
          tir::Store::Make(shared.at(member.output.id()), {Index(row * Volume(box_) + place)},
                           tir::Load::Make(arrays_.at(member.output.id()), {Index(slot++)})));
    }
  }
  return registers.Then(tir::Seq::Make(stores));
}

tir::Stmt Totals::Gather(const Arrays& into, const Arrays& shared, const Expr& first,
                         int64_t stride, int64_t end) const {
  std::vector<tir::Stmt> steps;
  for (int64_t skipped = 0; skipped < end; skipped += stride) {
    std::vector<tir::Stmt> stores;
    for (const Member& member : members_) {
      const tir::Load total = tir::Load::Make(into.at(member.output.id()), {Index(0)});
      tir::Expr value = tir::Load::Make(shared.at(member.output.id()), {Index(first + skipped)});
      if (member.total && skipped > 0) value = member.total->Combine(total, value);
      stores.push_back(tir::Store::Make(total.buffer(), total.indices(), value));
    }
    const core::Cond exists =
        skipped + stride <= end ? core::Cond() : core::Less(first + skipped, end);
    steps.push_back(launch_->If(exists, tir::Seq::Make(stores)));
  }
  return tir::Seq::Make(steps);
}

tir::Stmt Totals::Combine(const End& end, const Registers& registers) {
  const int64_t width = Volume(box_);
  int64_t rows = Volume(threads_) * Volume(cell_) / width;
  Arrays shared = NewArrays(rows * width, true);
  std::vector<tir::Stmt> code{Share(shared, registers.Branch())};
  do {
    const int64_t fewer = core::CeilDiv(rows, kFanIn);
    const int64_t count = fewer * width;
    const Arrays next = fewer > 1 ? NewArrays(count, true) : Arrays();
    const auto step = [&](const Expr& counter, Registers& outside) {
      const Expr item =
          outside.Keep(counter * launch_->threads() + launch_->thread(), kNarrowIndex);
      Registers inside = outside.Branch();
      const Arrays own = NewArrays(1, false);
      std::vector<tir::Stmt> work{Gather(own, shared, item, count, rows * width)};
      for (const Member& member : fewer > 1 ? members_ : std::vector<Member>()) {
        work.push_back(tir::Store::Make(next.at(member.output.id()), {Index(item)},
                                        tir::Load::Make(own.at(member.output.id()), {Index(0)})));
      }
      if (fewer == 1) {
        const Exprs position =
            Digits(item, {box_.begin(), box_.end()}, {kNarrowIndex, kNarrowIndex, {}}, inside);
        work.push_back(end(position, own, inside.Branch()));
      }
      return launch_->If(core::Less(item, count), inside.Then(tir::Seq::Make(work)));
    };
    code.push_back(tir::Barrier());
    code.push_back(
        launch_->Repeat("step", core::CeilDiv(count, launch_->threads()), registers, step));
    shared = next;
    rows = fewer;
  } while (rows > 1);
  return tir::Seq::Make(code);
}

}  // namespace padsched
