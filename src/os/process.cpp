#include "os/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"
#include "os/files.h"

namespace kernlet::detail {

namespace {

/// Stopping each first keeps it from starting more.
void kill_with_descendants(pid_t process) {
  kill(process, SIGSTOP);
  for (const fs::path& entry : list_folder("/proc")) {
    const pid_t other = leading_int(entry.filename().native());
    const std::string status = other > 0 ? try_read_file(entry / "stat").value_or("") : "";
    // "id (name) state parent ..."
    const std::size_t end = status.rfind(") ");
    if (end != std::string::npos && leading_int(status.substr(end + 3)) == process)
      kill_with_descendants(other);
  }
  kill(process, SIGKILL);
}

/// Where the program ignores SIGCHLD there is no status, so callers also look for their output.
int wait_for(pid_t child) {
  int status = 0;
  try {
    while (waitpid(child, &status, WNOHANG) == 0) {
      check_interrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(4));
    }
  } catch (...) {
    kill_with_descendants(child);
    waitpid(child, nullptr, 0);
    throw;
  }
  check_interrupt();  // Ctrl-C may have reached the child first.
  return status;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& arguments, const fs::path& folder,
                          std::vector<std::string> settings) {
  const auto refuse = [&](int error) {
    throw SetupError(cat("Cannot run ", arguments[0], ": ", std::generic_category().message(error),
                         ". Check that it is installed."));
  };
  if (access(arguments[0].c_str(), X_OK) != 0) refuse(errno);
  // posix_spawn cannot change the folder before glibc 2.29. The shell reads only this fixed line.
  std::vector<std::string> words = {"/bin/sh", "-c", R"(cd "$0" && exec "$@")", folder};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  settings.emplace_back("LC_ALL=C");
  settings.push_back("TMPDIR=" + folder.string());  // So that a killed child leaves nothing.
  std::vector<char*> variables;
  variables.reserve(settings.size());
  for (std::string& setting : settings) variables.push_back(setting.data());
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view text = *variable;
    // nvcc takes flags from variables, which the cache would not see.
    if (!text.starts_with("LC_ALL=") && !text.starts_with("LANGUAGE=") &&
        !text.starts_with("TMPDIR=") && !text.starts_with("NVCC_"))
      variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  // A file, not a pipe: a fork in another thread would hold a pipe open.
  const fs::path log = folder / "output.txt";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) refuse(error);

  const int status = wait_for(child);
  std::string output = try_read_file(log).value_or("");
  if (WIFSIGNALED(status))
    output += cat(arguments[0], ": fatal: ended by signal ", WTERMSIG(status), '\n');
  return {status == 0, std::move(output)};
}

}  // namespace kernlet::detail
