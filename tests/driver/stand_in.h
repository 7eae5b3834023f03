#pragma once

// Controls of the stand-in for libcuda. It has two GPUs, of capability 9.0 and 8.0. It runs no
// kernel, but keeps the driver's rules for contexts, streams and shared memory, and logs each call
// that does work as a line of "name key=value ...".
#pragma GCC visibility push(default)
extern "C" {

/// The lines since the last call. Valid until the next one.
const char* stand_in_take_log();
void stand_in_set_logging(bool on);

void* stand_in_new_stream(int device);
void stand_in_set_capturing(void* stream, bool on);

/// For the calling thread; -1 means no context.
void stand_in_set_current_device(int device);
int stand_in_current_device();

/// Lets a test run PTX. `assemble` gives the cubin of some text that is loaded, and `run` is called
/// with its CUlibrary, symbol, CUlaunchConfig and parameters for each launch of it.
using StandInAssemble = const char* (*)(const char* ptx, void* library);
using StandInRun = void (*)(void* library, const char* symbol, const void* config,
                            void** parameters);
void stand_in_set_interpreter(StandInAssemble assemble, StandInRun run);

/// The same for each launch of a cubin, until it is set to null.
void stand_in_set_emulator(StandInRun run);

void stand_in_fail_next_launch(int code);
/// While it is busy, no event is reached.
void stand_in_set_busy(bool busy);
int stand_in_live_allocations();
int stand_in_live_events();
int stand_in_live_graphs();
int stand_in_live_libraries();
void stand_in_destroy_captured_graphs();
bool stand_in_initialised();
}
#pragma GCC visibility pop
