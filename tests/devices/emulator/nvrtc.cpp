// Passes every call on to the real NVRTC, which compiles each kernel to a cubin, and then hands out the source
// in place of that cubin, for the emulated driver to build.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace {

struct Program {
    void* real;
    std::string source;
};

[[noreturn]] void refuse(const char* why) {
    fprintf(stderr, "CUDA emulator: %s\n", why);
    abort();
}

// toolkit.sh links the real one beside this file.
void* open_real() {
    Dl_info self;
    dladdr((void*)open_real, &self);
    char* file = realpath((std::string(self.dli_fname) + ".real").c_str(), nullptr);
    void* library = file ? dlopen(file, RTLD_LAZY) : nullptr;
    if (!library) refuse("the real NVRTC did not load");
    return library;
}

template <class... Arguments> int forward(const char* name, Arguments... arguments) {
    static void* library = open_real();
    return ((int (*)(Arguments...))dlsym(library, name))(arguments...);
}

}  // namespace

extern "C" {

// The version is part of the key of the library's cache, so a real GPU is never given these images.
int nvrtcVersion(int* major, int* minor) {
    int status = forward(__func__, major, minor);
    *minor += 900;
    return status;
}

int nvrtcGetNumSupportedArchs(int* count) { return forward(__func__, count); }
int nvrtcGetSupportedArchs(int* list) { return forward(__func__, list); }
int nvrtcGetProgramLogSize(Program* program, size_t* size) { return forward(__func__, program->real, size); }
int nvrtcGetProgramLog(Program* program, char* log) { return forward(__func__, program->real, log); }

// From 12.9 on, NVRTC keeps a cache through private functions of the driver, which the emulated one lacks.
int nvrtcCompileProgram(Program* program, int count, const char** options) {
    int major, minor;
    forward("nvrtcVersion", &major, &minor);
    std::vector<const char*> all(options, options + count);
    if (100 * major + minor >= 1209) all.push_back("--no-cache");
    return forward(__func__, program->real, int(all.size()), all.data());
}

int nvrtcCreateProgram(Program** program, char* source, char* name, int count, char** headers, char** names) {
    *program = new Program{nullptr, source};
    return forward(__func__, &(*program)->real, source, name, count, headers, names);
}

int nvrtcDestroyProgram(Program** program) {
    int status = forward(__func__, &(*program)->real);
    delete *program;
    return status;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) {
    int status = forward(__func__, program->real, size);
    if (*size == 0) refuse("NVRTC made no cubin");
    *size = program->source.size() + 1;
    return status;
}

int nvrtcGetCUBIN(Program* program, char* cubin) {
    strcpy(cubin, program->source.c_str());
    return 0;
}

}  // extern "C"
