// The driver's functions that the library calls.
//
// Queued work runs only when something waits for it, so a missing wait shows as a wrong result. Memory starts as
// NaNs and ends at a page that cannot be touched. EMULATOR_DRIVER_VERSION, EMULATOR_GPUS and EMULATOR_CAPABILITY
// say what machine this is; the last is one number for all GPUs, or a list with commas.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "emulator.h"

namespace {

enum Status { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600 };

constexpr size_t TOTAL_MEMORY = 1ul << 30, PAGE = 4096;

struct Context;

struct Stream {
    Context* context;
    std::deque<std::function<void()>> pending;
    unsigned long done = 0;

    void run_until(unsigned long position) {
        for (; done < position; done++) {
            pending.front()();
            pending.pop_front();
        }
    }

    unsigned long end() { return done + pending.size(); }
};

// Each GPU has one.
struct Context {
    Stream default_stream{this};
    std::map<char*, size_t> allocations;
    size_t allocated = 0;
};

struct Event {
    Context* context;
    Stream* stream;
    unsigned long position;
    // Null if the event is not timed.
    std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

struct Function {
    Context* context;
    void (*run_thread)(void**);
    const unsigned long* sizes;
};

std::recursive_mutex mutex;
std::map<int, Context> contexts;
// The last is the thread's current one.
thread_local std::vector<Context*> stack;

Context* current() {
    if (stack.empty()) refuse("a call on a thread with no context");
    return stack.back();
}

// Held by each call that needs a context.
struct Call : std::lock_guard<std::recursive_mutex> {
    Call() : lock_guard(::mutex) { current(); }
};

Stream* resolve(void* stream) {
    if (stream && ((Stream*)stream)->context != current()) refuse("a stream of another GPU");
    return stream ? (Stream*)stream : &current()->default_stream;
}

int setting(const char* name, int otherwise, int device = 0) {
    const char* list = getenv(name);
    while (list && device-- > 0 && strchr(list, ',')) list = strchr(list, ',') + 1;
    return list ? atoi(list) : otherwise;
}

size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

Status copy(char* target, const char* source, const char* device, size_t bytes, void* stream) {
    Call call;
    auto& allocations = current()->allocations;
    auto after = allocations.upper_bound((char*)device);
    if (after == allocations.begin() || device + bytes > prev(after)->first + prev(after)->second) return INVALID_VALUE;
    enqueue(stream, [=] { memcpy(target, source, bytes); });
    return SUCCESS;
}

// Builds a module's source for the CPU. Misaligned vectors and indices past a local array trap.
void* build(const std::string& source, const std::string& name) {
    Dl_info self;
    dladdr((void*)build, &self);
    std::string folder(self.dli_fname, strrchr(self.dli_fname, '/'));
    std::string library = folder + "/kernel-" + std::to_string(std::hash<std::string>()(source + name)) + ".so";
    std::string unfinished = library + "." + std::to_string(getpid());
    if (access(library.c_str(), R_OK) != 0) {
        std::string command = "c++ -std=c++20 -w -pipe -shared -nostdlib -fPIC -fno-gnu-unique -fno-exceptions "
            "-fno-strict-aliasing -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error -DKERNEL_NAME=" + name +
            " -include '" + folder + "/device.h' -x c++ - -o '" + unfinished + "'";
        FILE* compiler = popen(command.c_str(), "w");
        fprintf(compiler, "%s\nEXPORT_KERNEL\n", source.c_str());
        if (pclose(compiler) != 0) refuse("a kernel does not compile for the CPU");
        rename(unfinished.c_str(), library.c_str());
    }
    // The kernel finds `threadIdx` and the maths functions here.
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    void* handle = dlopen(library.c_str(), RTLD_NOW);
    if (!handle) refuse(dlerror());
    return handle;
}

}  // namespace

void refuse(const char* why) {
    fprintf(stderr, "CUDA emulator: %s\n", why);
    abort();
}

void* current_context() { return current(); }

void enqueue(void* stream, std::function<void()> work) {
    Call call;
    resolve(stream)->pending.push_back(std::move(work));
}

extern "C" {

Status cuInit(unsigned) { return setting("EMULATOR_GPUS", 2) > 0 ? SUCCESS : NO_DEVICE; }
Status cuDriverGetVersion(int* version) { return *version = setting("EMULATOR_DRIVER_VERSION", 13000), SUCCESS; }
Status cuGetErrorString(Status, const char** text) { return *text = "emulated failure", SUCCESS; }
Status cuDeviceGetCount(int* count) { return *count = setting("EMULATOR_GPUS", 2), SUCCESS; }
Status cuDeviceGet(int* device, int ordinal) { return *device = ordinal, SUCCESS; }
Status cuDeviceGetName(char* name, int size, int) { return snprintf(name, size, "Emulated GPU"), SUCCESS; }
Status cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = TOTAL_MEMORY, SUCCESS; }

Status cuDevicePrimaryCtxRetain(Context** retained, int device) {
    std::lock_guard<std::recursive_mutex> lock(mutex);
    return *retained = &contexts[device], SUCCESS;
}

Status cuCtxGetCurrent(Context** context) { return *context = stack.empty() ? nullptr : stack.back(), SUCCESS; }
Status cuCtxPushCurrent_v2(Context* context) { return stack.push_back(context), SUCCESS; }
Status cuCtxPopCurrent_v2(Context** context) { return *context = current(), stack.pop_back(), SUCCESS; }

// It replaces the top of the stack. PyTorch's set_device comes to this.
Status cuCtxSetCurrent(Context* context) {
    if (!stack.empty()) stack.pop_back();
    if (context) stack.push_back(context);
    return SUCCESS;
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
    enum { MULTIPROCESSORS = 16, THREADS_PER_MULTIPROCESSOR = 39, MAJOR = 75, MINOR = 76 };
    int capability = setting("EMULATOR_CAPABILITY", 80, device);
    switch (attribute) {
        case MULTIPROCESSORS: return *value = 4, SUCCESS;
        case THREADS_PER_MULTIPROCESSOR: return *value = 2048, SUCCESS;
        case MAJOR: return *value = capability / 10, SUCCESS;
        case MINOR: return *value = capability % 10, SUCCESS;
        default: return INVALID_VALUE;
    }
}

Status cuMemAlloc_v2(char** address, size_t bytes) {
    Call call;
    if (bytes > TOTAL_MEMORY - current()->allocated) return OUT_OF_MEMORY;
    size_t usable = whole_pages(bytes);
    char* pages = (char*)mmap(nullptr, usable + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, usable, PROT_READ | PROT_WRITE);
    *address = (char*)memset(pages + usable - bytes, 0xff, bytes);
    current()->allocated += current()->allocations[*address] = bytes;
    return SUCCESS;
}

// The pages stay reserved, so that work which still uses them crashes.
Status cuMemFree_v2(char* address) {
    Call call;
    size_t bytes = current()->allocations.at(address), usable = whole_pages(bytes);
    mmap(address + bytes - usable, usable, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    current()->allocations.erase(address);
    current()->allocated -= bytes;
    return SUCCESS;
}

Status cuMemHostAlloc(void** address, size_t bytes, unsigned) { return Call(), *address = malloc(bytes), SUCCESS; }
Status cuMemFreeHost(void* address) { return Call(), free(address), SUCCESS; }

Status cuMemcpyHtoDAsync_v2(char* device, const char* host, size_t bytes, void* stream) {
    return copy(device, host, device, bytes, stream);
}

Status cuMemcpyDtoHAsync_v2(char* host, const char* device, size_t bytes, void* stream) {
    return copy(host, device, device, bytes, stream);
}

Status cuStreamCreate(Stream** stream, unsigned) { return Call(), *stream = new Stream{current()}, SUCCESS; }
// Events may still point to it.
Status cuStreamDestroy_v2(Stream*) { return Call(), SUCCESS; }
Status cuStreamSynchronize(void* stream) { return Call(), resolve(stream)->run_until(resolve(stream)->end()), SUCCESS; }

Status cuStreamWaitEvent(void* stream, Event* event, unsigned) {
    enqueue(stream, [event = *event] { event.stream->run_until(event.position); });
    return SUCCESS;
}

Status cuEventCreate(Event** event, unsigned flags) {
    constexpr unsigned DISABLE_TIMING = 2;
    *event = new Event{current()};
    if (!(flags & DISABLE_TIMING)) (*event)->time = std::make_shared<std::chrono::steady_clock::time_point>();
    return SUCCESS;
}

Status cuEventRecord(Event* event, void* stream) {
    Call call;
    if (event->context != current()) return INVALID_HANDLE;
    enqueue(stream, [time = event->time] { if (time) *time = std::chrono::steady_clock::now(); });
    event->stream = resolve(stream);
    event->position = event->stream->end();
    return SUCCESS;
}

Status cuEventDestroy_v2(Event* event) { return delete event, SUCCESS; }
Status cuEventQuery(Event* event) { return Call(), event->stream->done >= event->position ? SUCCESS : NOT_READY; }
Status cuEventSynchronize(Event* event) { return Call(), event->stream->run_until(event->position), SUCCESS; }

Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    if (!start->time || !end->time) return INVALID_HANDLE;
    if (cuEventQuery(start) || cuEventQuery(end)) return NOT_READY;
    *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
    return SUCCESS;
}

// The image is source: see nvrtc.cpp.
Status cuModuleLoadData(std::string** module, const char* image) { return Call(), *module = new std::string(image), SUCCESS; }

Status cuModuleGetFunction(Function** function, std::string* module, const char* name) {
    if (module->find(" " + std::string(name) + "(") == std::string::npos) return NOT_FOUND;
    void* library = build(*module, name);
    auto sizes = (const unsigned long* (*)())dlsym(library, "parameter_sizes");
    *function = new Function{current(), (void (*)(void**))dlsym(library, "run_thread"), sizes()};
    return SUCCESS;
}

Status cuFuncGetParamInfo(Function* function, size_t index, size_t*, size_t* size) {
    return (*size = function->sizes[index]) ? SUCCESS : INVALID_VALUE;
}

Status cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned, void* stream, char** parameters, void**) {
    if (function->context != current()) return INVALID_HANDLE;
    // The limits of every GPU that CUDA 12 supports.
    bool grid_fits = grid_x - 1 < 0x7fffffff && grid_y - 1 < 65535 && grid_z - 1 < 65535;
    if (!grid_fits || block_x * block_y * block_z - 1 >= 1024 || block_z > 64) return INVALID_VALUE;
    std::vector<std::vector<char>> values;
    for (int at = 0; function->sizes[at]; at++) values.emplace_back(parameters[at], parameters[at] + function->sizes[at]);
    enqueue(stream, [=]() mutable {
        std::vector<void*> pointers;
        for (auto& value : values) pointers.push_back(value.data());
        run_grid({grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, [&] { function->run_thread(pointers.data()); });
    });
    return SUCCESS;
}

}  // extern "C"
