#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/files.h"
#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

ProcessResult run_process(const std::vector<std::string>& arguments, const fs::path& folder) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  std::string locale = "LC_ALL=C";
  std::vector<char*> variables = {locale.data()};
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("LC_ALL=") && !text.starts_with("LANGUAGE="))
      variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  // A file, not a pipe: a fork in another thread would hold a pipe open.
  const fs::path log = folder / "output.txt";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw SetupError(cat("Cannot run ", arguments[0], ": ", std::generic_category().message(error),
                         ". Check that it is installed."));
  }

  // Where the program ignores SIGCHLD there is no status, so callers also look for their output.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::string output = try_read_file(log).value_or("");
  if (WIFSIGNALED(status))
    output += cat(arguments[0], ": fatal: ended by signal ", WTERMSIG(status), '\n');
  return {status == 0, std::move(output)};
}

}  // namespace kernlet::detail
