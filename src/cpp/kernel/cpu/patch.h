// The part of a convolution's input that one task reads, copied to a buffer of a fixed shape.
//
// The copy is where the pad happens. What follows reads at constant offsets, whatever the mode, the
// layout and the sizes. For 4 rows of 24 columns of a 3x3 convolution, the patch has 6 rows of 26
// for each channel. Where taps would share little, as across a stride or a wide dilation, each gets
// its own copy.
#pragma once

#include "analysis/convolution.h"
#include "kernel/cpu/loop_writer.h"
#include "kernel/flat_views.h"

namespace padsched {

// A task's outputs along the rows or the columns.
struct TaskSpan {
  core::Expr first;
  core::Expr count;  // At least 1.
  core::Expr tiles;  // Those that cover them. The last may reach beyond.
  int64_t tile = 1;
  int64_t capacity = 1;  // The most that tiles cover in any task.
};

class Patch {
 public:
  // `source`, if there is one, is the stage that would have stored the input.
  Patch(const Convolution& convolution, const BlockAnalysis* source, const TaskSpan& rows,
        const TaskSpan& columns, const LoopWriter& write);

  const tir::Buffer& buffer() const { return buffer_; }
  // Of the current term, for an output so far from the task's first.
  core::Expr Offset(const core::Expr& row, const core::Expr& column) const;
  tir::Stmt Fill(const core::Facts& facts, int lanes, FlatViews& views) const;

 private:
  // How the patch holds the input along the rows or the columns.
  struct Line {
    Line(const Slide& slide, const TaskSpan& span, bool must_be_dense);
    // The places that so many outputs read.
    core::Expr Length(const core::Expr& outputs) const;
    core::Expr PlaceOf(const core::Expr& output) const;

    Slide slide;
    TaskSpan span;
    bool shares_taps;
  };

  // What is copied, in terms of one symbol for each index of the input.
  struct Element {
    std::vector<core::Iterator> indices;
    tir::Expr anywhere;
    tir::Expr inside;
    core::Cond is_ordinary;
    core::Interval interior;  // Of the index that the columns move.
    core::Facts facts;
  };

  // A place in a row of the patch.
  struct Position {
    core::Iterator row;
    core::Iterator place;
  };

  Element ElementOf(const core::Facts& facts) const;
  std::vector<core::Expr> InputAt(const core::Expr& row, const core::Expr& column) const;
  core::Expr StartOf(const core::Iterator& row) const;
  tir::Stmt Copy(const tir::Expr& value, const Position& position) const;
  std::optional<tir::Stmt> VectorCopy(const Element& element, const Position& position, int lanes,
                                      FlatViews& views) const;
  // `copy`, with the element's indices set to those of `place`.
  tir::Stmt Located(const Element& element, const Position& position, const core::Expr& place,
                    const tir::Stmt& copy) const;
  tir::Stmt ClearTail(const core::Expr& start, int lanes) const;

  const Convolution* convolution_;
  const BlockAnalysis* source_;
  LoopWriter write_;
  Line rows_;
  Line columns_;
  // The terms that get a copy each. Those that move the same index as the columns come first.
  std::vector<core::Iterator> layers_;
  tir::Buffer buffer_;
};

}  // namespace padsched
