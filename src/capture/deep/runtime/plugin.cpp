// The plugin through which Oclgrind tells of each access to global memory. Oclgrind has only a C++
// interface, which changes with its releases, so this is built against the user's own.
#include "simulator.h"

#include <oclgrind/Context.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>

#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <mutex>
#include <utility>

namespace {

using oclgrind::Context;
using oclgrind::Memory;

thread_local pl_simulated_buffer latest;
thread_local pl_tally_table *wanted;
thread_local bool was_used;

class Observer : public oclgrind::Plugin {
  public:
    using Plugin::Plugin;

    void memoryAllocated(const Memory *memory, size_t address, size_t size, cl_mem_flags,
                         const uint8_t *) override {
        if (memory == m_context->getGlobalMemory())
            latest = {address, size, memory->getPointer(address)};
    }

    // These two run on the thread that waits for the kernel. The accesses run on other threads.
    void kernelBegin(const oclgrind::KernelInvocation *) override {
        global = m_context->getGlobalMemory();
        table = std::exchange(wanted, nullptr);
        was_used = table != nullptr;
    }
    void kernelEnd(const oclgrind::KernelInvocation *) override {
        table = nullptr;
    }

    void memoryLoad(const Memory *memory, const oclgrind::WorkItem *, size_t address,
                    size_t size) override {
        count(memory, address, size, PL_TALLY_READS);
    }
    void memoryLoad(const Memory *memory, const oclgrind::WorkGroup *, size_t address,
                    size_t size) override {
        count(memory, address, size, PL_TALLY_READS);
    }
    void memoryStore(const Memory *memory, const oclgrind::WorkItem *, size_t address, size_t size,
                     const uint8_t *) override {
        count(memory, address, size, PL_TALLY_WRITES);
    }
    void memoryStore(const Memory *memory, const oclgrind::WorkGroup *, size_t address, size_t size,
                     const uint8_t *) override {
        count(memory, address, size, PL_TALLY_WRITES);
    }
    void memoryAtomicLoad(const Memory *memory, const oclgrind::WorkItem *, oclgrind::AtomicOp,
                          size_t address, size_t size) override {
        count(memory, address, size, PL_TALLY_READS);
    }
    void memoryAtomicStore(const Memory *memory, const oclgrind::WorkItem *, oclgrind::AtomicOp,
                           size_t address, size_t size) override {
        count(memory, address, size, PL_TALLY_WRITES);
    }

    bool isThreadSafe() const override {
        return true;
    }

  private:
    void count(const Memory *memory, size_t address, size_t size, unsigned modes) const {
        if (memory == global)
            pl_tally_access(table, address, size, modes);
    }

    const Memory *global = nullptr;
    pl_tally_table *table = nullptr;
};

// Contexts are released at exit too, so these are never destroyed.
std::mutex &lock = *new std::mutex;
auto &observers = *new std::map<Context *, Observer>;

pl_simulated_buffer take_buffer() {
    return std::exchange(latest, {});
}

bool aim(pl_tally_table *table) {
    wanted = table;
    return std::exchange(was_used, false);
}

// Oclgrind 21.10 exports its OpenCL 2 and 3 functions under their public names. So its dispatch
// table binds to the loader's functions, which call through that table again, for ever. This points
// the entries back at Oclgrind's own functions.
void mend_dispatch() {
    void *driver = dlopen(DRIVER, RTLD_LAZY | RTLD_NOLOAD);
    auto *table =
        static_cast<cl_icd_dispatch *>(driver ? dlsym(driver, "m_dispatchTable") : nullptr);
    if (!table)
        return;
#define MEND(name)                                                                                 \
    if (void *own = dlsym(driver, #name))                                                          \
    table->name = reinterpret_cast<decltype(table->name)>(own)
    MEND(clCreateCommandQueueWithProperties);
    MEND(clCreatePipe);
    MEND(clGetPipeInfo);
    MEND(clSVMAlloc);
    MEND(clSVMFree);
    MEND(clEnqueueSVMFree);
    MEND(clEnqueueSVMMemcpy);
    MEND(clEnqueueSVMMemFill);
    MEND(clEnqueueSVMMap);
    MEND(clEnqueueSVMUnmap);
    MEND(clCreateSamplerWithProperties);
    MEND(clSetKernelArgSVMPointer);
    MEND(clSetKernelExecInfo);
    MEND(clCloneKernel);
    MEND(clCreateProgramWithIL);
    MEND(clEnqueueSVMMigrateMem);
    MEND(clGetDeviceAndHostTimer);
    MEND(clGetHostTimer);
    MEND(clGetKernelSubGroupInfo);
    MEND(clSetDefaultDeviceCommandQueue);
    MEND(clSetProgramReleaseCallback);
    MEND(clSetProgramSpecializationConstant);
    MEND(clCreateBufferWithProperties);
    MEND(clCreateImageWithProperties);
    MEND(clSetContextDestructorCallback);
}

} // namespace

extern "C" {

extern const pl_simulator pl_simulator_1;
const pl_simulator pl_simulator_1 = {take_buffer, aim};

void initializePlugins(Context *context) {
    std::lock_guard<std::mutex> held(lock);
    static std::once_flag mended;
    std::call_once(mended, mend_dispatch);
    context->registerPlugin(&observers.try_emplace(context, context).first->second);
}

void releasePlugins(Context *context) {
    std::lock_guard<std::mutex> held(lock);
    context->unregisterPlugin(&observers.at(context));
    observers.erase(context);
}
}
