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

  // Whether it serves the rare symbolic sizes, and so should have little code.
  bool IsGeneral() const { return !sizes.empty(); }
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
  tir::Stmt Emit(const std::vector<tir::Store>& stores, const ThreadWork& work,
                 const Registers& registers) {
    return EmitThread(stores, work, registers, views_);
  }
  // A buffer with these extents and the elements of `like`, whose accesses go to shared memory.
  tir::Buffer NewTile(const tir::Buffer& like, const std::vector<int64_t>& extents);
  // A symbol for a value that follows from the sizes, which the host works out.
  core::Expr FromHost(const core::Expr& value) const;

  tir::Stmt If(const core::Cond& cond, const tir::Stmt& then_case,
               const std::optional<tir::Stmt>& else_case = std::nullopt) const;
  // A loop whose body has registers of its own.
  tir::Stmt Repeat(const std::string& name, const core::Expr& count, const Registers& outside,
                   const std::function<tir::Stmt(const core::Expr&, Registers&)>& body) const;

  // What the host runs, for threads that each run `body`.
  tir::Stmt Finish(const tir::Stmt& body);

 private:
  bool IsOneRow() const;
  int64_t RowWidth() const;
  tir::Stmt WithHiddenTests(const tir::Stmt& body);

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

core::Cond HasElements(const BlockAnalysis& stage);
core::Cond HasOrdinarySizes(const BlockAnalysis& stage);

// The host's code for each version. `build` sets the grid, and returns the body of a thread.
// If there is `otherwise`, it runs wherever the sizes are not known to be ordinary and preferred.
tir::Stmt LaunchVersions(const GpuSizes& sizes, const GpuLimits& limits,
                         const std::function<tir::Stmt(Launch&)>& build,
                         const std::function<tir::Stmt()>& otherwise = nullptr);

}  // namespace padsched
