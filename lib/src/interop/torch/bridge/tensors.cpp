// Tensors, operators and autograd. It is compiled on first use, against the user's own libtorch.
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "bridge.h"

// A strided tensor and its storage.
struct Strided {
  Object* storage;  // borrowed
  void* data;
  size_t nbytes;
  const int64_t* sizes;
  const int64_t* strides;
  size_t ndim;
  int64_t offset;
  uint32_t version;  // how often torch has written to it
  int8_t scalar_type;
  int8_t cuda;  // the ordinal, or -1 for the CPU
  bool has_memory;  // the elements lie in ordinary CPU or CUDA memory; if not, there is no layout above
  bool is_lazy;  // the values are not those in memory: they are negated, conjugated or all zero
  bool requires_grad;
};

EXPORT void tb_retain(Object* object) noexcept { c10::raw::intrusive_ptr::incref(object); }

EXPORT void tb_release(Object* object) noexcept { c10::raw::intrusive_ptr::decref(object); }

// A tensor over Rust's memory. It joins the storage of `sibling` if there is one; if not, `release` is called
// with `owner` when the memory is no longer used.
EXPORT Object* tb_lend(const Strided* view, Object* sibling, void* owner, void (*release)(void*)) noexcept {
  const auto device = view->cuda < 0 ? c10::Device(c10::kCPU) : c10::Device(c10::kCUDA, view->cuda);
  auto storage = sibling ? static_cast<c10::TensorImpl*>(sibling)->storage()
                         : c10::Storage(c10::Storage::use_byte_size_t(), view->nbytes,
                                        c10::DataPtr(view->data, owner, release, device));
  auto tensor = c10::make_intrusive<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(device.is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA),
      c10::scalarTypeToTypeMeta(c10::ScalarType(view->scalar_type)));
  tensor->set_sizes_and_strides(c10::IntArrayRef(view->sizes, view->ndim),
                                c10::IntArrayRef(view->strides, view->ndim), view->offset);
  if (sibling) tensor->set_version_counter(static_cast<c10::TensorImpl*>(sibling)->version_counter());
  if (view->requires_grad) tensor->set_requires_grad(true);
  return tensor.release();
}

// Describes a tensor, and pins its storage: Rust keeps the address, so it must never be reallocated.
EXPORT void tb_inspect(Object* object, Strided* view) noexcept {
  auto* tensor = static_cast<c10::TensorImpl*>(object);
  *view = {};
  view->scalar_type = int8_t(tensor->dtype().toScalarType());
  view->version = tensor->is_inference() ? 0 : tensor->version_counter().current_version();
  view->requires_grad = tensor->requires_grad();
  view->is_lazy = tensor->is_neg() || tensor->is_conj() || tensor->_is_zerotensor();
  view->has_memory = tensor->has_storage() && tensor->layout() == c10::kStrided && !tensor->is_nested() &&
                     !tensor->_is_zerotensor() && (tensor->is_cpu() || tensor->is_cuda());
  if (!view->has_memory) return;
  auto* storage = tensor->storage().unsafeGetStorageImpl();
  storage->set_resizable(false);
  view->storage = storage;
  view->data = storage->mutable_data();
  view->nbytes = storage->nbytes();
  view->sizes = tensor->sizes().data();
  view->strides = tensor->strides().data();
  view->ndim = tensor->dim();
  view->offset = tensor->storage_offset();
  view->cuda = tensor->is_cuda() ? tensor->device().index() : -1;
}

// Tells torch's autograd that Rust has written to the tensor's memory.
EXPORT void tb_mark_written(Object* object) noexcept {
  auto* tensor = static_cast<c10::TensorImpl*>(object);
  if (!tensor->is_inference()) tensor->bump_version();
}

// () -> the name of every overload of every operator
EXPORT void tb_operator_names(const Request& request) {
  serve(request, [&] {
    for (const auto& name : c10::Dispatcher::singleton().getAllOpNames()) request.put(Kind::Text, c10::str(name));
  });
}

// (name, overload) -> an address for tb_call, and the signature
EXPORT void tb_find_operator(const Request& request) {
  serve(request, [&] {
    const auto name = text_of(request.arguments[0]), overload = text_of(request.arguments[1]);
    const auto found = c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
    request.put({Kind::Int, reinterpret_cast<int64_t>(new c10::OperatorHandle(found))});
    give_signature(request, found.schema(), 0);
  });
}

// (address, one argument for each parameter) -> the results
EXPORT void tb_call(const Request& request) {
  serve(request, [&] {
    const auto& op = *reinterpret_cast<const c10::OperatorHandle*>(request.arguments[0].integer);
    auto stack = take_all(request.arguments + 1, op.schema().arguments());
    op.callBoxed(stack);
    if (stack.empty()) {
      for (const BridgeValue& argument : c10::ArrayRef(request.arguments, request.count)) {
        if (argument.kind == Kind::Tensor) settle(tensor_of(argument.pointer));
      }
    }
    for (auto& result : stack) give(request, std::move(result));
  });
}

// (tensor, gradient or none, whether to keep the graph) -> ()
EXPORT void tb_backward(const Request& request) {
  serve(request, [&] {
    const auto* arguments = request.arguments;
    const auto root = tensor_of(arguments[0].pointer);
    const auto gradient = arguments[1].kind == Kind::Tensor ? tensor_of(arguments[1].pointer) : at::Tensor();
    root.backward(gradient, arguments[2].integer != 0);
    settle(root);
  });
}

// (tensor, whether to clear it) -> the gradient or none
EXPORT void tb_grad(const Request& request) {
  serve(request, [&] {
    const auto tensor = tensor_of(request.arguments[0].pointer);
    give(request, tensor.grad());
    if (request.arguments[1].integer) tensor.mutable_grad().reset();
  });
}

// (tensor) -> a new leaf over the same memory
EXPORT void tb_new_leaf(const Request& request) {
  serve(request, [&] { give(request, tensor_of(request.arguments[0].pointer).detach().requires_grad_()); });
}

// (seed) -> ()
EXPORT void tb_manual_seed(const Request& request) {
  serve(request, [&] { at::manual_seed(request.arguments[0].integer); });
}
