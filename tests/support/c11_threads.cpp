// Lets programs that use librdkafka run under ThreadSanitizer, which knows nothing of C11 threads and crashes in one.
#ifdef __SANITIZE_THREAD__

#include <pthread.h>
#include <threads.h>

#include <cstdint>
#include <memory>

extern "C" int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  using Start = std::pair<thrd_start_t, void*>;
  const auto run = [](void* boxed) {
    const std::unique_ptr<Start> start(static_cast<Start*>(boxed));
    return reinterpret_cast<void*>(static_cast<std::intptr_t>(start->first(start->second)));
  };
  return pthread_create(thread, nullptr, run, new Start(function, argument)) == 0 ? thrd_success : thrd_error;
}

extern "C" int thrd_join(thrd_t thread, int* result) {
  void* value = nullptr;
  if (pthread_join(thread, &value) != 0) return thrd_error;
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<std::intptr_t>(value));
  return thrd_success;
}

extern "C" int thrd_detach(thrd_t thread) { return pthread_detach(thread) == 0 ? thrd_success : thrd_error; }

// It cannot see librdkafka's C11 locks either, so it must leave alone the calls of that library and its codec.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:librdkafka.so\ncalled_from_lib:librdkafka++.so\ncalled_from_lib:liblz4.so\n";
}

#endif
