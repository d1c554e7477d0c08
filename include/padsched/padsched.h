// padsched's primitives and passes, for C++. docs/cpp.md shows them in use.
//
// TVM's wheel has no compiler headers, so TVM's objects are passed as the tvm-ffi references that
// its global functions take and return. TVM's compiler library must be loaded before the first
// call.
//
// A `block` is a handle (SBlockRV) or a name, and a `loop` is a handle (LoopRV). A refusal is a
// tvm::ffi::Error of kind "ScheduleError", and an argument of a wrong type one of kind "TypeError".
// Both leave the schedule's module and trace as they were.
#pragma once

#include <tvm/ffi/any.h>
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/object.h>
#include <tvm/ffi/optional.h>

#include <cstdint>

#define PADSCHED_API __attribute__((visibility("default")))

namespace padsched {

// The handles of the blocks that a cut leaves. The edges are in the order in which they run.
struct Pieces {
  tvm::ffi::ObjectRef interior;
  tvm::ffi::Array<tvm::ffi::ObjectRef> edges;
};

// Splits a padded block into an in-bound copy and edge blocks, and records that in the trace.
// The pieces share the loops above `loop`: by default, the outermost that walks a padded axis.
PADSCHED_API Pieces DecomposePadding(const tvm::ffi::ObjectRef& schedule,
                                     const tvm::ffi::Any& block,
                                     const tvm::ffi::Optional<tvm::ffi::ObjectRef>& loop = {});

// Whether DecomposePadding would succeed. An unknown name or a stale handle is still an error.
PADSCHED_API bool CanDecomposePadding(const tvm::ffi::ObjectRef& schedule,
                                      const tvm::ffi::Any& block,
                                      const tvm::ffi::Optional<tvm::ffi::ObjectRef>& loop = {});

// Whether a loop is cut. The values are the codes that traces and modules store.
enum class Partition : uint8_t { kNever, kAuto, kAlways };

// Sets the policy of one loop, which TVM will then neither split nor fuse.
PADSCHED_API void SetPartition(const tvm::ffi::ObjectRef& schedule, const tvm::ffi::ObjectRef& loop,
                               Partition policy);

// Sets the policy of whichever loops come to walk one of a block's iterators. `axis` is the
// iterator's name or its position, which counts from the end if it is negative.
PADSCHED_API void SetPartition(const tvm::ffi::ObjectRef& schedule, const tvm::ffi::Any& block,
                               Partition policy, const tvm::ffi::Any& axis);

// Applies a Trace, making each cut that DecomposePadding recorded in it.
PADSCHED_API void Replay(const tvm::ffi::ObjectRef& trace, const tvm::ffi::ObjectRef& schedule);

// Each returns a TVM Pass.
namespace transform {

// Cuts loops as their policies direct, for the function's target, the current one or else a CPU.
// It refuses a function that holds the tuner's choices, as their kernels are built in Python.
PADSCHED_API tvm::ffi::ObjectRef PartitionLoops();

// Rewrites each boundary index into its cheapest equal form, and cuts nothing.
PADSCHED_API tvm::ffi::ObjectRef BranchlessPadding();

}  // namespace transform
}  // namespace padsched
