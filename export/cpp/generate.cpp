// Writes a line of output for each line of standard input, with an exported character model.
//
//   generate model.onnx < input.txt

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iostream>

#include "characters.h"

namespace {

constexpr int kFormatVersion = 1;

enum Status : int64_t { kFinished, kHitLengthLimit, kInvalidInput };

struct Output {
  Ids ids;
  int64_t status;
};

nlohmann::json read_metadata(const Ort::Session& session, const std::string& key) {
  Ort::AllocatorWithDefaultOptions allocator;
  const auto text =
      session.GetModelMetadata().LookupCustomMetadataMapAllocated(key.c_str(), allocator);
  if (!text) throw std::runtime_error("Not exported by keras-seq2seq: the file has no " + key);
  return nlohmann::json::parse(text.get());
}

// The graph applies every stored default but these three, which work on text.
void check_supported(const Ort::Session& session) {
  if (read_metadata(session, "format_version") > kFormatVersion) {
    throw std::runtime_error("The file is from a newer keras-seq2seq.");
  }
  const auto defaults = read_metadata(session, "defaults");
  for (const char* name : {"split_sentences", "protect", "glossary"}) {
    if (defaults.at(name) != false && !defaults.at(name).is_null()) {
      std::cerr << "The file asks for " << name << ", which this example does not apply.\n";
    }
  }
}

// The graph knows ASCII spaces. Others may be unknown characters, which it would answer.
bool is_blank(const std::string& line) {
  static const std::string white =
      " \t\r\v\f\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
      "\u2009\u200a\u2028\u2029\u202f\u205f\u3000";
  const auto characters = Characters::split(line);
  return std::all_of(characters.begin(), characters.end(),
                     [](const auto& each) { return white.find(each) != std::string::npos; });
}

// One call runs the encoder and the whole beam search.
Output search(Ort::Session& session, Ids source) {
  const std::array<int64_t, 2> shape{1, static_cast<int64_t>(source.size())};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto input =
      Ort::Value::CreateTensor(memory, source.data(), source.size(), shape.data(), shape.size());
  const std::array inputs{"source_ids"};
  const std::array outputs{"output_ids", "output_lengths", "status"};
  const auto values = session.Run(Ort::RunOptions{}, inputs.data(), &input, inputs.size(),
                                  outputs.data(), outputs.size());

  // The best output comes first.
  const int64_t* ids = values[0].GetTensorData<int64_t>();
  const int64_t length = *values[1].GetTensorData<int64_t>();
  return {Ids(ids, ids + length), *values[2].GetTensorData<int64_t>()};
}

// Returns whether every line was valid.
bool generate_lines(Ort::Session& session) {
  const Characters characters(read_metadata(session, "tokenizer"));
  bool valid = true;
  std::string line;
  for (size_t number = 1; std::getline(std::cin, line); ++number) {
    if (!line.empty() && line.back() == '\r') line.pop_back();
    const auto [ids, status] = search(session, characters.encode(is_blank(line) ? "" : line));
    std::string text = characters.decode(ids);
    std::replace_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
    std::cout << text << std::endl;
    if (status == kHitLengthLimit) {
      std::cerr << "Line " << number << ": The output hit the length limit.\n";
    } else if (status == kInvalidInput) {
      std::cerr << "Line " << number << ": The model refused it. It may be too long.\n";
      valid = false;
    }
  }
  return valid;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("Usage: generate MODEL.onnx < input.txt");
  // At the default level it warns about every optional input.
  const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR, "keras-seq2seq");
  Ort::Session session(environment, std::filesystem::path(argv[1]).c_str(), Ort::SessionOptions{});
  check_supported(session);
  return generate_lines(session) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
