cmake_minimum_required(VERSION 3.18)
project(keras_seq2seq_example CXX)

# Found by file, since ONNX Runtime's builds keep the headers in different folders.
find_path(ORT_INCLUDE onnxruntime_cxx_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ORT_LIBRARY onnxruntime REQUIRED)

add_executable(generate generate.cpp)
target_compile_features(generate PRIVATE cxx_std_17)
target_include_directories(generate SYSTEM PRIVATE ${ORT_INCLUDE})
target_link_libraries(generate PRIVATE ${ORT_LIBRARY})

# conda-forge's build needs the C++ library that lies beside it, which may be newer than ours.
get_filename_component(ORT_FOLDER ${ORT_LIBRARY} DIRECTORY)
target_link_directories(generate PRIVATE ${ORT_FOLDER})
