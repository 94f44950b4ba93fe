// Writes a line of output for each line of standard input, with a file exported with --text.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

std::string decode(const Ort::Value& tensor) {
  const uint8_t* bytes = tensor.GetTensorData<uint8_t>();
  std::string text(bytes, bytes + tensor.GetTensorTypeAndShapeInfo().GetElementCount());
  return text.erase(text.find_last_not_of('\0') + 1);
}

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("Usage: generate MODEL.onnx < input.txt");
  const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);  // or it warns about every optional input
  Ort::Session session(environment, std::filesystem::path(argv[1]).c_str(), Ort::SessionOptions{});
  if (session.GetInputNames() != std::vector<std::string>{"text"}) {
    throw std::runtime_error("This file takes no text. Export the model with --text.");
  }
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const char *input = "text", *names[] = {"output_text", "status", "lost_text"};
  int number = 0, exit_code = 0;
  const auto report = [&]() -> auto& { return std::cerr << "Line " << number << ": "; };
  for (std::string line; ++number, std::getline(std::cin, line);) {
    if (!line.empty() && line.back() == '\r') line.pop_back();
    const int64_t shape[] = {1, static_cast<int64_t>(line.size())};
    const auto bytes = Ort::Value::CreateTensor(memory, reinterpret_cast<uint8_t*>(line.data()),
                                                line.size(), shape, 2);
    const auto outputs = session.Run(Ort::RunOptions{}, &input, &bytes, 1, names, 3);
    std::string text = decode(outputs[0]), lost = decode(outputs[2]);
    std::replace_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
    std::cout << text << std::endl;
    const int64_t status = *outputs[1].GetTensorData<int64_t>();
    if (status == 1) report() << "The output hit the length limit.\n";
    if (status == 2) report() << "Refused: invalid UTF-8, or too long.\n";
    if (!lost.empty()) report() << "The model loses \"" << lost << "\". Export with --protect.\n";
    exit_code |= status == 2;
  }
  return exit_code;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
