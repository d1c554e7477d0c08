// One launch of a GPU kernel: its grid, the widths of its integers, and its local arrays.
//
// With symbolic sizes a kernel has two versions, and the host picks one. The first is for ordinary
// sizes whose offsets fit 32 bits. It tests no size, and divides by reciprocals that the host works
// out. The second takes any size. A target with no 64-bit integers has one version, and the host
// refuses sizes that are too large for it.
#pragma once

#include "analysis/block_analysis.h"
#include "kernel/gpu/limits.h"
#include "kernel/gpu/thread.h"

namespace padsched {

using core::Product;
using Exprs = std::vector<core::Expr>;

constexpr tir::DataType kNarrowIndex = tir::DataType::Int(32);
constexpr tir::DataType kWideIndex = tir::DataType::Int(64);

// Takes a row-major position apart. It is not negative, and no count is zero.
Exprs Digits(const core::Expr& position, const Exprs& counts, const IndexTypes& types,
             Registers& registers);

// Gives the first of `axes` to take each of `values`, from `first_axis` on.
core::Substitution At(const std::vector<core::Iterator>& axes, const Exprs& values,
                      size_t first_axis = 0);

struct GpuVersion {
  core::Facts facts;    // Of the sizes, wherever a thread has work.
  core::Cond ordinary;  // What a thread tests before it takes the sizes to be ordinary.
  tir::DataType offset = kWideIndex;
  tir::DataType coordinate = kWideIndex;        // At ordinary sizes,
  tir::DataType plain_coordinate = kWideIndex;  // and at any that reach this version.
  std::set<core::SymbolId> sizes;               // Those that a thread narrows to a coordinate.
  bool is_checked = false;                      // The host has found the sizes to be ordinary.
};

class Launch {
 public:
  Launch(GpuVersion version, const GpuLimits& limits, Translator& translator, HostValues& host);

  const GpuVersion& version() const { return version_; }
  const GpuLimits& limits() const { return limits_; }
  Translator& translator() const { return *translator_; }
  LocalArrays& arrays() { return arrays_; }

  core::Expr thread() const { return Symbol(thread_); }
  core::Expr Symbol(const tir::Var& var) const {
    return core::Expr::Symbol(translator_->SymbolOf(var));
  }
  struct Block {
    core::Expr number;
    core::Cond exists;  // A grid of several rows has blocks to spare, and no grid is empty.
  };
  Block SetGrid(const core::Expr& blocks, int64_t threads);
  int64_t threads() const { return threads_; }

  // Those at the start of a thread.
  Registers NewRegisters() {
    return {arrays_, *translator_, version_.is_checked ? host_ : nullptr};
  }
  // With no elements yet. `holds` is true of each.
  ThreadWork OrdinaryWork(const core::Cond& holds, int vector_bytes, Registers& registers) const;
  ThreadWork PlainWork(const core::Cond& holds) const;
  tir::Stmt Emit(const tir::Store& store, const ThreadWork& work, const Registers& registers) {
    return EmitThread(store, work, registers, views_);
  }

  tir::Stmt If(const core::Cond& cond, const tir::Stmt& then_case,
               const std::optional<tir::Stmt>& else_case = std::nullopt) const;
  // A loop whose body has registers of its own.
  tir::Stmt Repeat(const std::string& name, int64_t count, const Registers& outside,
                   const std::function<tir::Stmt(const core::Expr&, Registers&)>& body,
                   tir::LoopKind kind = tir::LoopKind::kSerial) const;

  // What the host runs, for threads that each run `body`.
  tir::Stmt Finish(const tir::Stmt& body) const;

 private:
  bool IsOneRow() const;
  int64_t RowWidth() const;

  GpuVersion version_;
  GpuLimits limits_;
  Translator* translator_;
  HostValues* host_;
  LocalArrays arrays_;
  FlatViews views_;
  tir::Var thread_;
  tir::Var column_;
  tir::Var row_;
  core::Expr blocks_;
  int64_t threads_ = 1;
};

struct GpuSizes {
  std::vector<const BlockAnalysis*> stages;  // The last has the kernel's output.
  core::Expr row_length = 1;                 // It must fit in a coordinate.
  core::Cond ordinary;                       // Where each pad has its simplest form.
  core::Cond preferred;                      // What the first version asks beyond that.
};

core::Cond HasOrdinarySizes(const BlockAnalysis& stage);

// The host's code for each version. `build` sets the grid, and returns the body of a thread.
tir::Stmt LaunchVersions(const GpuSizes& sizes, const GpuLimits& limits,
                         const std::function<tir::Stmt(Launch&)>& build);

}  // namespace padsched
