#include "runtime/core/dtype.hpp"

#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/core/spelling.hpp"
#include "runtime/core/text.hpp"

namespace podbench {

const std::vector<DTypeInfo>& all_dtypes() {
  static const std::vector<DTypeInfo> table{
      {DType::int8, "int8", "int8", 1, false, true, 6, 0},
      {DType::uint8, "uint8", "uint8", 1, false, false, 7, 0},
      {DType::int32, "int32", "int32", 4, false, true, 30, 0},
      {DType::uint32, "uint32", "uint32", 4, false, false, 31, 0},
      {DType::int64, "int64", "int64", 8, false, true, 62, 0},
      {DType::uint64, "uint64", "uint64", 8, false, false, 62, 0},
      {DType::fp16, "fp16", "half", 2, true, true, 11, -14},
      {DType::fp32, "fp32", "float", 4, true, true, 24, -126},
      {DType::fp64, "fp64", "double", 8, true, true, 53, -1022},
      {DType::bf16, "bf16", "bfloat16", 2, true, true, 8, -126},
      {DType::fp8_e4m3, "fp8_e4m3", "f8e4m3", 1, true, true, 4, -6},
      {DType::fp8_e5m2, "fp8_e5m2", "f8e5m2", 1, true, true, 3, -14},
  };
  return table;
}

const DTypeInfo& info(DType dtype) { return all_dtypes()[static_cast<std::size_t>(dtype)]; }

DType parse_dtype(std::string_view text) {
  static const std::vector<std::pair<std::string_view, DType>> aliases{
      {"float16", DType::fp16}, {"float32", DType::fp32}, {"float64", DType::fp64},
      {"fp8", DType::fp8_e4m3}, {"int", DType::int32},    {"char", DType::int8}};
  const std::string key = folded(text);
  for (const auto& [alias, dtype] : aliases) {
    if (key == alias) return dtype;
  }
  std::vector<std::string> names;
  std::vector<std::string> their_names;
  for (const DTypeInfo& type : all_dtypes()) {
    if (key == type.nccl_tests_name) return type.dtype;
    names.emplace_back(type.name);
    their_names.emplace_back(type.nccl_tests_name);
  }
  const std::string guess = did_you_mean(text, names).empty() ? did_you_mean(text, their_names) : "";
  if (!guess.empty()) throw InputError("unknown data type '{}'.{}", text, guess);
  return all_dtypes()[choose(text, names, "data type")].dtype;
}

}  // namespace podbench
