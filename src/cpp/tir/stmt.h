// Views of TVM's statements and functions, and their constructors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tir/expr.h"

namespace padsched::tir {

class Stmt : public Node {
 public:
  using Node::Node;
};

// The annotations of a loop or block, as far as padsched reads them.
class Annotations : public Node {
 public:
  using Node::Node;
  static Annotations Empty();

  bool empty() const;
  bool Has(const std::string& key) const;
  // The integer or integers under `key`. Nothing if it holds anything else.
  std::optional<std::vector<int64_t>> Integers(const std::string& key) const;
  Annotations With(const std::string& key, int64_t value) const;
  Annotations Without(const std::string& key) const;
};

// TVM's ForKind.
enum class LoopKind : uint8_t { kSerial, kParallel, kVectorized, kUnrolled, kThreadBinding };

class For : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kFor; }
  static For Make(const Var& var, const Expr& min, const Expr& extent, LoopKind kind,
                  const Stmt& body);

  // A loop from zero that is bound to a thread axis, such as "blockIdx.x".
  static For Bound(const Var& var, const Expr& extent, const std::string& tag, const Stmt& body);

  Var var() const { return detail::Field<Var>(*this, "loop_var"); }
  Expr min() const { return detail::Field<Expr>(*this, "min"); }
  Expr extent() const { return detail::Field<Expr>(*this, "extent"); }
  Stmt body() const { return detail::Field<Stmt>(*this, "body"); }
  Annotations annotations() const { return detail::Field<Annotations>(*this, "annotations"); }
  LoopKind loop_kind() const;
  bool HasUnitStep() const;
  // Whether annotations number the statements of its body, for software pipelining.
  bool IsPipelined() const;
  // Such as "blockIdx.x". Empty unless the loop is bound to threads.
  std::string thread_tag() const;

  For WithVar(const Var& var) const { return detail::With(*this, "loop_var", var); }
  For WithBody(const Stmt& body) const { return detail::With(*this, "body", body); }
  For WithAnnotations(const Annotations& all) const {
    return detail::With(*this, "annotations", all);
  }
  For WithRange(const Expr& min, const Expr& extent) const;
  For WithKind(LoopKind kind) const;
};

class IterVar : public Node {
 public:
  using Node::Node;
  static IterVar Spatial(const Var& var, const Range& domain);

  Var var() const { return detail::Field<Var>(*this, "var"); }
  Range domain() const { return detail::Field<Range>(*this, "dom"); }
  bool IsSpatial() const;
  bool IsReduction() const;
  IterVar WithDomain(const Range& range) const { return detail::With(*this, "dom", range); }
};

// A block's local name for a region of an outer buffer.
class MatchBuffer : public Node {
 public:
  using Node::Node;
  static bool Matches(const Node& node) { return node.type_name() == "s_tir.MatchBufferRegion"; }

  Buffer buffer() const { return detail::Field<Buffer>(*this, "buffer"); }
  Buffer source() const { return detail::Field<BufferRegion>(*this, "source").buffer(); }
};

struct AccessRegions {
  std::vector<BufferRegion> reads;
  std::vector<BufferRegion> writes;
};

class Block : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kBlock; }
  static Block Make(const std::string& name, const std::vector<IterVar>& iterators,
                    const AccessRegions& regions, const Stmt& body, const Annotations& annotations);

  std::string name() const;
  Stmt body() const { return detail::Field<Stmt>(*this, "body"); }
  std::optional<Stmt> init() const { return detail::OptionalField<Stmt>(*this, "init"); }
  std::vector<IterVar> iterators() const { return detail::ListField<IterVar>(*this, "iter_vars"); }
  Annotations annotations() const { return detail::Field<Annotations>(*this, "annotations"); }
  std::vector<Buffer> allocations() const {
    return detail::ListField<Buffer>(*this, "alloc_buffers");
  }
  std::vector<MatchBuffer> matches() const {
    return detail::ListField<MatchBuffer>(*this, "match_buffers");
  }
  AccessRegions regions() const;
  // The regions that TVM derives from the body, for the given buffers.
  AccessRegions InferRegions(const std::vector<Buffer>& buffers) const;

  Block WithName(const std::string& name) const { return detail::With(*this, "name_hint", name); }
  Block WithBody(const Stmt& body) const { return detail::With(*this, "body", body); }
  Block WithAnnotations(const Annotations& all) const {
    return detail::With(*this, "annotations", all);
  }
  Block WithIterators(const std::vector<IterVar>& all) const {
    return detail::With(*this, "iter_vars", all);
  }
  Block WithInit(const Stmt& init) const { return detail::With(*this, "init", init); }
  Block WithRegions(const AccessRegions& regions) const;
  Block WithAllocations(const std::vector<Buffer>& buffers) const {
    return detail::With(*this, "alloc_buffers", buffers);
  }
};

class Realize : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kRealize; }
  static Realize Make(const std::vector<Expr>& bindings, const Expr& predicate, const Block& block);

  std::vector<Expr> bindings() const { return detail::ListField<Expr>(*this, "iter_values"); }
  Expr predicate() const { return detail::Field<Expr>(*this, "predicate"); }
  Block block() const { return detail::Field<Block>(*this, "block"); }

  Realize WithBlock(const Block& block) const { return detail::With(*this, "block", block); }
};

class Store : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kStore; }
  static Store Make(const Buffer& buffer, const std::vector<Expr>& indices, const Expr& value);

  Buffer buffer() const { return detail::Field<Buffer>(*this, "buffer"); }
  std::vector<Expr> indices() const { return detail::ListField<Expr>(*this, "indices"); }
  Expr value() const { return detail::Field<Expr>(*this, "value"); }
  Store WithIndices(const std::vector<Expr>& all) const {
    return detail::With(*this, "indices", all);
  }
};

class If : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kIf; }
  // Folds a constant condition and empty branches.
  static Stmt Make(const Expr& condition, const Stmt& then_case,
                   const std::optional<Stmt>& else_case = std::nullopt);

  Expr condition() const { return detail::Field<Expr>(*this, "condition"); }
  Stmt then_case() const { return detail::Field<Stmt>(*this, "then_case"); }
  std::optional<Stmt> else_case() const { return detail::OptionalField<Stmt>(*this, "else_case"); }
};

class Seq : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kSeq; }
  // Flattens nested sequences and drops empty statements.
  static Stmt Make(const std::vector<Stmt>& statements);

  std::vector<Stmt> statements() const { return detail::ListField<Stmt>(*this, "seq"); }
};

// Names a value for the rest of its sequence.
class Bind : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kBind; }
  static Bind Make(const Var& var, const Expr& value);

  Var var() const { return detail::Field<Var>(*this, "var"); }
  Expr value() const { return detail::Field<Expr>(*this, "value"); }
};

// Gives memory that exists already another name, for the rest of its sequence.
class Declaration : public Stmt {
 public:
  using Stmt::Stmt;
  static bool Matches(const Node& node) { return node.kind() == Kind::kDeclBuffer; }

  Buffer buffer() const { return detail::Field<Buffer>(*this, "buffer"); }
  Expr pointer() const { return detail::Field<Expr>(*this, "data"); }
};

class Function : public Node {
 public:
  using Node::Node;
  static bool Matches(const Node& node) { return node.type_name() == "tirx.PrimFunc"; }

  std::vector<Var> params() const { return detail::ListField<Var>(*this, "params"); }
  Stmt body() const { return detail::Field<Stmt>(*this, "body"); }
  Function WithBody(const Stmt& body) const { return detail::With(*this, "body", body); }
  // Whether it promises that its buffer arguments do not overlap.
  bool IsAliasFree() const;
};

Stmt Evaluate(const Expr& value);
Stmt NoOp();
bool IsNoOp(const Stmt& stmt);
// Raises a ValueError at run time unless `condition` holds.
Stmt AssertValue(const Expr& condition, const std::string& message);
// Declares `view` over the memory of `buffer` for the rest of its sequence.
Stmt DeclareView(const Buffer& view, const Buffer& buffer);
Expr PointerTo(const Buffer& buffer);
// The int64 address of each buffer's memory, which may be read after `setup` has run.
struct Addresses {
  Stmt setup;
  std::vector<Expr> values;
};
Addresses AddressesOf(const std::vector<Buffer>& buffers);

// Each thread of a GPU block waits here for the others, and then sees what they have shared.
Stmt Barrier();

// Tells TVM's storage planning that `code` may do anything with the buffers that it touches.
Stmt ExternScope(const Stmt& code);

// A call of a C function that returns an int32, and may have side effects.
Expr CallC(const std::string& symbol, std::vector<Expr> arguments);
// A call of a function without side effects, whose result has the type of its first argument.
Expr CallPure(const std::string& symbol, std::vector<Expr> arguments);
// `code`, which may call the functions that `llvm_ir` defines. They are inlined.
Stmt WithLlvmImport(const std::string& llvm_ir, const Stmt& code);

// The variables and buffers that this very node defines.
std::vector<Var> DefinitionsIn(const Node& node);

}  // namespace padsched::tir
