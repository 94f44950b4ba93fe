// Writes a line of output for each line of standard input, with an ONNX file that takes text.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <sstream>

const std::map<int64_t, std::string> kWarnings = {
    {1, "The output hit the length limit."},
    {2,
     "Refused: the text is too long or not UTF-8, an option is invalid, or target_language "
     "is missing or unknown."},
    {3, "A variable, tag or glossary term is missing from the output or out of place."},
    {4, "A number of the source is missing from the output or changed."},
    {5, "The output seems to leave out part of the source."},
    {6, "The output repeats itself."},
    {7, "The source is longer than any that the summariser was trained on."},
};

std::string decode(const Ort::Value& tensor) {
  const uint8_t* bytes = tensor.GetTensorData<uint8_t>();
  std::string text(bytes, bytes + tensor.GetTensorTypeAndShapeInfo().GetElementCount());
  return text.erase(text.find_last_not_of('\0') + 1);
}

template <typename T, typename Values>
Ort::Value tensor(const Values& values, const std::vector<int64_t>& shape) {
  auto made = Ort::Value::CreateTensor<T>(Ort::AllocatorWithDefaultOptions(), shape.data(),
                                          shape.size());
  std::copy(values.begin(), values.end(), made.template GetTensorMutableData<T>());
  return made;
}

template <typename T>
Ort::Value scalar(const std::string& name, const std::string& value, const std::string& expected) {
  std::istringstream stream(value);
  T parsed;
  if (!(stream >> std::boolalpha >> parsed) || stream.peek() != EOF) {
    throw std::runtime_error(name + " must be " + expected + "; got \"" + value + "\".");
  }
  return tensor<T>(std::vector<T>{parsed}, {});
}

Ort::Value option(const std::string& name, const std::string& value, const Ort::TypeInfo& input) {
  const auto info = input.GetTensorTypeAndShapeInfo();
  switch (info.GetElementType()) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8:
      return tensor<uint8_t>(value, {static_cast<int64_t>(value.size())});
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL:
      return scalar<bool>(name, value, "true or false");
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT:
      return scalar<float>(name, value, "a number");
    default:
      if (info.GetShape().empty()) return scalar<int64_t>(name, value, "a whole number");
      throw std::runtime_error("This program cannot set " + name + ". Give it at export.");
  }
}

// Returns a value for each required input, in their order. That of "text" is left empty.
std::vector<Ort::Value> inputs_for(const Ort::Session& session,
                                   const std::map<std::string, std::string>& settings) {
  const auto names = session.GetInputNames();
  const auto takes = [&](const auto& name) { return std::count(names.begin(), names.end(), name); };
  if (!takes("text")) {
    throw std::runtime_error(std::string("This file takes ") +
                             (takes("source_ids") ? "ids, not text" : "no text") +
                             ". Export the model again, without --no-text: "
                             "keras-seq2seq export MODEL --out FILE.onnx");
  }
  for (const auto& [name, value] : settings) {
    if (name != "text" && takes(name)) continue;
    throw std::runtime_error(name + " is not a required input of this file. To set an option " +
                             "here, export with --input " + name + ".");
  }
  std::vector<Ort::Value> values;
  for (const auto& name : names) {
    if (name == "text") {
      values.emplace_back(nullptr);
    } else if (settings.count(name)) {
      values.push_back(option(name, settings.at(name), session.GetInputTypeInfo(values.size())));
    } else {
      throw std::runtime_error("This file needs " + name + "=VALUE.");
    }
  }
  return values;
}

int main(int argc, char** argv) try {
  const std::runtime_error usage("Usage: generate MODEL.onnx [OPTION=VALUE ...] < input.txt");
  if (argc < 2) throw usage;
  std::map<std::string, std::string> settings;
  for (const auto& setting : std::vector<std::string>(argv + 2, argv + argc)) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) throw usage;
    settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);  // or it warns about every optional input
  Ort::Session session(environment, std::filesystem::path(argv[1]).c_str(), Ort::SessionOptions{});
  auto values = inputs_for(session, settings);
  const auto names = session.GetInputNames();
  auto& source = values[std::find(names.begin(), names.end(), "text") - names.begin()];
  std::vector<const char*> inputs;
  for (const auto& name : names) inputs.push_back(name.c_str());
  const char* wanted[] = {"output_text", "status", "lost_text"};

  int number = 0, exit_code = 0;
  const auto report = [&]() -> auto& { return std::cerr << "Line " << number << ": "; };
  for (std::string line; ++number, std::getline(std::cin, line);) {
    if (!line.empty() && line.back() == '\r') line.pop_back();
    source = tensor<uint8_t>(line, {1, static_cast<int64_t>(line.size())});
    const auto outputs =
        session.Run(Ort::RunOptions{}, inputs.data(), values.data(), values.size(), wanted, 3);
    std::string text = decode(outputs[0]), lost = decode(outputs[2]);
    std::replace_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
    std::cout << text << std::endl;
    const int64_t status = *outputs[1].GetTensorData<int64_t>();
    if (kWarnings.count(status)) {
      report() << kWarnings.at(status) << '\n';
    } else if (status) {
      report() << "The output has the unknown status " << status << ".\n";
    }
    if (!lost.empty()) report() << "The model loses \"" << lost << "\".\n";
    exit_code |= status == 2;
  }
  return exit_code;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
