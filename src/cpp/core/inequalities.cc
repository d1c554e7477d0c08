#include "core/inequalities.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/checked.h"

namespace padsched::core {
namespace {

constexpr size_t kMaxRows = 300;

// Says that `coefficients . unknowns + constant >= 0`.
struct Row {
  std::vector<int64_t> coefficients;
  int64_t constant = 0;
};

class System {
 public:
  // Column 0 is kept free for an unknown of the caller's, and is never eliminated.
  System(const std::vector<Expr>& non_negative, const Expr& extra) {
    AddColumns(extra);
    for (const Expr& expr : non_negative) AddColumns(expr);
    for (const Expr& expr : non_negative) Add(ToRow(expr));
  }

  void DefineFreeColumnAs(const Expr& value) {
    for (const int64_t sign : {1, -1}) {
      Row row = ToRow(value * sign);
      row.coefficients[0] = -sign;
      Add(std::move(row));
    }
  }

  void EliminateAtoms() {
    while (!contradiction_) {
      const size_t column = CheapestColumn();
      if (column == 0) return;
      Eliminate(column);
    }
  }

  bool contradiction() const { return contradiction_; }
  const std::vector<Row>& rows() const { return rows_; }

 private:
  void AddColumns(const Expr& expr) {
    for (const Term& term : expr.terms()) columns_.emplace(term.atom, columns_.size() + 1);
  }

  Row ToRow(const Expr& expr) const {
    Row row{std::vector<int64_t>(columns_.size() + 1), expr.constant()};
    for (const Term& term : expr.terms())
      row.coefficients[columns_.at(term.atom)] = term.coefficient;
    return row;
  }

  void Add(Row row) {
    int64_t common = 0;
    for (const int64_t coefficient : row.coefficients) common = std::gcd(common, coefficient);
    if (common == 0) {
      contradiction_ |= row.constant < 0;
      return;
    }
    if (common > 1) {
      for (int64_t& coefficient : row.coefficients) coefficient /= common;
      // Rounding down is where integers prove more than reals do.
      row.constant = FloorQuotient(row.constant, common);
    }
    for (Row& known : rows_) {
      if (known.coefficients != row.coefficients) continue;
      known.constant = std::min(known.constant, row.constant);
      return;
    }
    if (rows_.size() < kMaxRows) rows_.push_back(std::move(row));
  }

  // Columns of unit coefficients go first, as eliminating them loses nothing over the integers.
  size_t CheapestColumn() const {
    size_t best = 0;
    std::pair<bool, int64_t> best_cost;
    for (size_t column = 1; column <= columns_.size(); ++column) {
      int64_t lower = 0;
      int64_t upper = 0;
      bool unit = true;
      for (const Row& row : rows_) {
        const int64_t coefficient = row.coefficients[column];
        lower += static_cast<int64_t>(coefficient > 0);
        upper += static_cast<int64_t>(coefficient < 0);
        unit &= coefficient >= -1 && coefficient <= 1;
      }
      const std::pair<bool, int64_t> cost{!unit && lower * upper > 0, lower * upper};
      if (lower + upper > 0 && (best == 0 || cost < best_cost)) {
        best = column;
        best_cost = cost;
      }
    }
    return best;
  }

  void Eliminate(size_t column) {
    std::vector<Row> lower;
    std::vector<Row> upper;
    for (Row& row : std::exchange(rows_, {})) {
      const int64_t coefficient = row.coefficients[column];
      if (coefficient == 0) {
        rows_.push_back(std::move(row));
      } else {
        (coefficient > 0 ? lower : upper).push_back(std::move(row));
      }
    }
    for (const Row& a : lower) {
      for (const Row& b : upper) {
        if (auto row = Combine(a, -b.coefficients[column], b, a.coefficients[column])) {
          Add(std::move(*row));
        }
      }
    }
  }

  static std::optional<Row> Combine(const Row& a, int64_t a_scale, const Row& b, int64_t b_scale) {
    const auto mix = [&](int64_t x, int64_t y) {
      return CheckedAdd(CheckedMul(x, a_scale), CheckedMul(y, b_scale));
    };
    try {
      Row row{a.coefficients, mix(a.constant, b.constant)};
      for (size_t i = 0; i < row.coefficients.size(); ++i) {
        row.coefficients[i] = mix(a.coefficients[i], b.coefficients[i]);
      }
      return row;
    } catch (const Overflow&) {
      return std::nullopt;
    }
  }

  std::map<Atom, size_t> columns_;
  std::vector<Row> rows_;
  bool contradiction_ = false;
};

}  // namespace

bool HasNoSolution(const std::vector<Expr>& non_negative) {
  System system(non_negative, 0);
  system.EliminateAtoms();
  return system.contradiction();
}

ConstantBounds BoundsWhere(const Expr& value, const std::vector<Expr>& non_negative) {
  System system(non_negative, value);
  system.DefineFreeColumnAs(value);
  system.EliminateAtoms();
  ConstantBounds bounds;
  if (system.contradiction()) return bounds;
  for (const Row& row : system.rows()) {
    if (row.coefficients[0] > 0) {
      bounds.min = -row.constant;
    } else {
      bounds.max = row.constant;
    }
  }
  return bounds;
}

}  // namespace padsched::core
