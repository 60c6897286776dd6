// What crosses between Rust and libtorch. abi.rs declares the same structures.
//
// Values travel as a flat list, in which a list or a name comes before what it holds.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <bit>
#include <cstdio>

#define EXPORT extern "C" __attribute__((visibility("default")))

// A tensor, a storage or a model: anything that libtorch counts references to.
using Object = c10::intrusive_ptr_target;

enum class Kind : int32_t { None, Default, Bool, Int, Float, Complex, Text, Device, Tensor, Object, List, Name, Error };

struct BridgeValue {
  Kind kind;
  int64_t integer = 0;  // also the length of a text or a list, and the bits of an imaginary part
  double real = 0;
  const void* pointer = nullptr;  // borrowed in an argument; in a result, a counted object is given away
};

enum class Autograd : uint8_t { Bypassed, Paused, Recording };

struct Request {
  const BridgeValue* arguments;
  size_t count;
  Autograd autograd;
  void* context;
  void (*reply)(void* context, const BridgeValue*);

  void put(BridgeValue value) const { reply(context, &value); }
  void put(Kind kind, std::string_view text) const { put({kind, int64_t(text.size()), 0, text.data()}); }
  void put_list(size_t length) const { put({Kind::List, int64_t(length)}); }
};

inline std::string text_of(const BridgeValue& value) {
  return {static_cast<const char*>(value.pointer), size_t(value.integer)};
}

inline at::Tensor tensor_of(const void* object) {
  auto* impl = static_cast<c10::TensorImpl*>(static_cast<Object*>(const_cast<void*>(object)));
  return at::Tensor(c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(impl));
}

// Reads one argument of the given type, and moves past it.
inline c10::IValue take(const BridgeValue*& next, const c10::TypePtr& declared) {
  const BridgeValue& value = *next++;
  switch (value.kind) {
    case Kind::Bool: return value.integer != 0;
    case Kind::Int: return value.integer;
    case Kind::Float: return value.real;
    case Kind::Complex: return c10::complex<double>(value.real, std::bit_cast<double>(value.integer));
    case Kind::Text: return text_of(value);
    case Kind::Device: return c10::Device(text_of(value));
    case Kind::Tensor: return tensor_of(value.pointer);
    case Kind::List: break;
    default: return {};
  }
  const auto* optional = declared->castRaw<c10::OptionalType>();
  const auto& type = optional ? optional->getElementType() : declared;
  if (type->kind() == c10::TypeKind::TupleType) {
    std::vector<c10::IValue> items;
    for (int64_t at = 0; at < value.integer; ++at) items.push_back(take(next, type->containedType(at)));
    return c10::ivalue::Tuple::create(std::move(items));
  }
  const auto& element = type->expectRef<c10::ListType>().getElementType();
  c10::impl::GenericList items(element);
  for (int64_t at = 0; at < value.integer; ++at) items.push_back(take(next, element));
  return items;
}

// Reads one argument for each parameter.
inline std::vector<c10::IValue> take_all(const BridgeValue* next, c10::ArrayRef<c10::Argument> parameters) {
  std::vector<c10::IValue> stack;
  stack.reserve(parameters.size());
  for (const auto& parameter : parameters) {
    if (next->kind == Kind::Default && parameter.default_value()) {
      stack.push_back(*parameter.default_value());
      ++next;
    } else {
      stack.push_back(take(next, parameter.type()));
    }
  }
  return stack;
}

// Our streams do not wait for libtorch's, so its work must be done before Rust goes on.
inline void settle(const at::Tensor& tensor) {
  if (tensor.is_cuda()) c10::impl::VirtualGuardImpl(c10::kCUDA).synchronizeDevice(tensor.device().index());
}

inline void give(const Request& request, c10::IValue value) {
  const auto give_all = [&](c10::ArrayRef<c10::IValue> items) {
    request.put_list(items.size());
    for (const auto& item : items) give(request, item);
  };
  if (value.isTensor()) {
    auto tensor = std::move(value).toTensor();
    if (!tensor.defined()) return request.put({Kind::None});
    settle(tensor);
    request.put({Kind::Tensor, 0, 0, static_cast<Object*>(tensor.unsafeReleaseTensorImpl())});
  } else if (value.isNone()) {
    request.put({Kind::None});
  } else if (value.isBool()) {
    request.put({Kind::Bool, value.toBool()});
  } else if (value.isInt()) {
    request.put({Kind::Int, value.toInt()});
  } else if (value.isDouble()) {
    request.put({Kind::Float, 0, value.toDouble()});
  } else if (value.isComplexDouble()) {
    const auto number = value.toComplexDouble();
    request.put({Kind::Complex, std::bit_cast<int64_t>(number.imag()), number.real()});
  } else if (value.isString()) {
    request.put(Kind::Text, value.toStringView());
  } else if (value.isList()) {
    give_all(value.toListRef());
  } else if (value.isTuple()) {
    give_all(value.toTupleRef().elements());
  } else if (value.isGenericDict()) {
    const auto entries = value.toGenericDict();
    request.put_list(entries.size());
    for (const auto& entry : entries) {
      request.put(Kind::Name, c10::str(entry.key()));
      give(request, entry.value());
    }
  } else {
    request.put(Kind::Text, c10::str(value));
  }
}

// Gives a signature as [text, [the name of each result], [each parameter]]; signature.rs reads it.
inline void give_signature(const Request& request, const c10::FunctionSchema& schema, size_t skipped) {
  request.put_list(3);
  request.put(Kind::Text, c10::str(schema));
  request.put_list(schema.returns().size());
  for (const auto& result : schema.returns()) request.put(Kind::Text, result.name());
  const auto parameters = c10::ArrayRef(schema.arguments()).slice(skipped);
  request.put_list(parameters.size());
  for (const auto& parameter : parameters) {
    request.put_list(6);
    request.put(Kind::Text, parameter.name());
    request.put(Kind::Text, parameter.real_type()->str());
    request.put({Kind::Int, parameter.N().value_or(1)});
    request.put({Kind::Bool, parameter.default_value().has_value()});
    request.put({Kind::Bool, parameter.kwarg_only()});
    request.put({Kind::Bool, parameter.alias_info() && parameter.alias_info()->isWrite()});
  }
}

// Prints a warning without libtorch's time stamp, so that a cell's output is the same each time.
struct PlainWarnings : c10::WarningHandler {
  void process(const c10::Warning& warning) override {
    std::fprintf(stderr, "torch warning: %s\n", warning.msg().c_str());
  }
};

// Runs the body of an entry point. No exception may reach Rust.
template <class Body>
void serve(const Request& request, Body body) noexcept {
  static PlainWarnings warnings;
  c10::WarningUtils::set_warning_handler(&warnings);
  try {
    if (request.autograd == Autograd::Bypassed) {
      at::AutoDispatchBelowADInplaceOrView bypass;
      body();
    } else {
      c10::AutoGradMode mode(request.autograd == Autograd::Recording);
      body();
    }
  } catch (const c10::Error& error) {
    request.put(Kind::Error, error.what_without_backtrace());
  } catch (const std::exception& error) {
    request.put(Kind::Error, error.what());
  } catch (...) {
    request.put(Kind::Error, "an exception of an unknown type");
  }
}
