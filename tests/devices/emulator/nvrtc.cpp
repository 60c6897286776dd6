// Passes every call on to the real NVRTC, which compiles each kernel to a cubin, and then hands out the source
// in place of that cubin, for the emulated driver to build.

#include <dlfcn.h>

#include <cstring>
#include <string>

#include "emulator.h"

namespace {

struct Program {
    void* real;
    std::string source;
};

// The library under test has found and opened the real one by now.
template <class... Arguments> int forward(const char* name, Arguments... arguments) {
    void* library = dlopen("libnvrtc.so.13", RTLD_LAZY);
    if (!library) refuse("the real NVRTC 13 is not loaded");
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
int nvrtcCompileProgram(Program* program, int count, char** options) { return forward(__func__, program->real, count, options); }
int nvrtcGetProgramLogSize(Program* program, size_t* size) { return forward(__func__, program->real, size); }
int nvrtcGetProgramLog(Program* program, char* log) { return forward(__func__, program->real, log); }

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
