// Loads a SavedModel as TF Serving does, and runs a signature on the lines of standard input.
// Writes each one's status and best text. Other inputs get the signature's defaults, as over gRPC.

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"

namespace tf = tensorflow;

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: run FOLDER SIGNATURE < texts\n";
    return 2;
  }
  tf::SavedModelBundleLite bundle;
  TF_CHECK_OK(tf::LoadSavedModel({}, {}, argv[1], {"serve"}, &bundle));
  const tf::SignatureDef& signature = bundle.GetSignatures().at(argv[2]);

  std::vector<std::string> lines;
  for (std::string line; std::getline(std::cin, line);) lines.push_back(line);
  tf::Tensor texts(tf::DT_STRING, {static_cast<int64_t>(lines.size())});
  for (size_t i = 0; i < lines.size(); ++i) texts.vec<tf::tstring>()(i) = lines[i];

  std::vector<std::pair<std::string, tf::Tensor>> feeds{{signature.inputs().at("text").name(), texts}};
  for (const auto& [name, proto] : signature.defaults()) {
    tf::Tensor value;
    if (!value.FromProto(proto)) return 1;
    feeds.emplace_back(signature.inputs().at(name).name(), value);
  }
  const auto& names = signature.outputs();
  std::vector<tf::Tensor> outputs;
  TF_CHECK_OK(bundle.GetSession()->Run(
      feeds, {names.at("status").name(), names.at("text").name()}, {}, &outputs));
  for (size_t i = 0; i < lines.size(); ++i) {
    std::cout << outputs[0].flat<int64_t>()(i) << '\t' << outputs[1].flat<tf::tstring>()(i) << '\n';
  }
}
