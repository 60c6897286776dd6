// TorchScript and AOTInductor models. Their headers are slow to compile, so they are apart from tensors.cpp.
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/csrc/jit/serialization/import.h>

#include "bridge.h"

namespace {

template <class T>
struct Counted : Object {
  T model;
  template <class Source>
  explicit Counted(Source&& source) : model(std::forward<Source>(source)) {}
};

using Script = torch::jit::Module;
using Package = torch::inductor::AOTIModelPackageLoader;

template <class T, class Source>
void give_model(const Request& request, Source&& source) {
  Object* model = c10::make_intrusive<Counted<T>>(std::forward<Source>(source)).release();
  request.put({Kind::Object, 0, 0, model});
}

template <class T>
T& model_of(const Request& request) {
  return static_cast<Counted<T>*>(static_cast<Object*>(const_cast<void*>(request.arguments[0].pointer)))->model;
}

}  // namespace

// (path, device or none) -> the model, then the name and signature of each method
EXPORT void tb_load_script(const Request& request) {
  serve(request, [&] {
    const BridgeValue* next = request.arguments + 1;
    const auto device = take(next, c10::DeviceObjType::get()).toOptional<c10::Device>();
    const auto script = torch::jit::load(text_of(request.arguments[0]), device);
    give_model<Script>(request, script);
    for (const auto& method : script.get_methods()) {
      request.put(Kind::Name, method.name());
      give_signature(request, method.function().getSchema(), 1);
    }
  });
}

// (model, method, one argument for each parameter) -> the result
EXPORT void tb_run_script(const Request& request) {
  serve(request, [&] {
    const auto method = model_of<Script>(request).get_method(text_of(request.arguments[1]));
    const auto parameters = c10::ArrayRef(method.function().getSchema().arguments()).slice(1);
    give(request, method(take_all(request.arguments + 2, parameters)));
  });
}

// (model) -> the name and tensor of each parameter
EXPORT void tb_script_parameters(const Request& request) {
  serve(request, [&] {
    for (const auto& parameter : model_of<Script>(request).named_parameters()) {
      request.put(Kind::Name, parameter.name);
      give(request, parameter.value);
    }
  });
}

// (path) -> the model
EXPORT void tb_load_package(const Request& request) {
  serve(request, [&] {
    // Unless this is set, compiled code trusts the shapes, strides and dtypes of its inputs.
    setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", 0);
    give_model<Package>(request, text_of(request.arguments[0]));
  });
}

// (model, tensors..) -> tensors
EXPORT void tb_run_package(const Request& request) {
  serve(request, [&] {
    std::vector<at::Tensor> inputs;
    for (size_t at = 1; at < request.count; ++at) inputs.push_back(tensor_of(request.arguments[at].pointer));
    for (auto& output : model_of<Package>(request).run(inputs)) give(request, std::move(output));
  });
}
