// UTF-8 text to ids and back, for a tokenizer whose tokens are characters.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

using Ids = std::vector<int64_t>;

class Characters {
 public:
  // `tokenizer` is the JSON under that key in an exported file's metadata.
  explicit Characters(const nlohmann::json& tokenizer)
      : target_tokens_(tokens_of(tokenizer, "target")),
        prefix_ids_(tokenizer.at("source").at("prefix_ids").get<Ids>()),
        suffix_ids_(tokenizer.at("source").at("suffix_ids").get<Ids>()) {
    if (tokenizer.at("source").at("lowercase")) {
      throw std::runtime_error("This model needs Unicode lower-casing, which this example lacks.");
    }
    const auto tokens = tokens_of(tokenizer, "source");
    for (size_t id = kUnknownId + 1; id < tokens.size(); ++id) source_ids_[tokens[id]] = id;
  }

  Ids encode(const std::string& text) const {
    Ids ids = prefix_ids_;
    for (const auto& character : split(text)) {
      const auto found = source_ids_.find(character);
      ids.push_back(found == source_ids_.end() ? kUnknownId : found->second);
    }
    ids.insert(ids.end(), suffix_ids_.begin(), suffix_ids_.end());
    return ids;
  }

  std::string decode(const Ids& ids) const {
    std::string text;
    for (const int64_t id : ids) {
      if (id >= kUnknownId) text += target_tokens_.at(id);
    }
    return text;
  }

  // A byte of the form 10xxxxxx continues a character.
  static std::vector<std::string> split(const std::string& text) {
    std::vector<std::string> characters;
    for (const char byte : text) {
      if (characters.empty() || (byte & 0xC0) != 0x80) characters.emplace_back();
      characters.back() += byte;
    }
    return characters;
  }

 private:
  static constexpr int64_t kUnknownId = 3;  // after padding, start and end

  static std::vector<std::string> tokens_of(const nlohmann::json& tokenizer, const char* side) {
    if (!tokenizer.is_null()) {
      const size_t index = tokenizer.at(side).at("vocabulary");
      const auto& vocabulary = tokenizer.at("vocabularies").at(index);
      if (vocabulary.at("kind") == "char") return vocabulary.at("tokens");
    }
    throw std::runtime_error("This example needs a model with characters on both sides.");
  }

  std::vector<std::string> target_tokens_;
  Ids prefix_ids_, suffix_ids_;
  std::unordered_map<std::string, int64_t> source_ids_;
};
