#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <system_error>
#include <vector>

#include "scratch_folder.hpp"

inline std::string example(const std::string& name) { return EXAMPLES_FOLDER "/" + name; }

// A program that runs beside the test, and does not outlive it.
class child_process {
 public:
  explicit child_process(std::vector<std::string> command) {
    std::vector<char*> arguments(command.size() + 1);
    for (std::size_t index = 0; index != command.size(); ++index) {
      arguments[index] = command[index].data();
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, scratch_.path("output").c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    const int error =
        posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
  }

  ~child_process() {
    send(SIGKILL);
    wait();
  }

  [[nodiscard]] pid_t id() const { return id_; }

  // Standard output and standard error so far.
  [[nodiscard]] std::string output() const { return scratch_.read("output"); }

  void send(int signal) const {
    if (!ended_) kill(id_, signal);
  }

  bool has_ended() { return reap(WNOHANG); }

  // The exit code, or -1 if a signal ended it.
  int wait() {
    while (!reap(0)) {
    }
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }

 private:
  bool reap(int options) {
    ended_ = ended_ || waitpid(id_, &status_, options) == id_;
    return ended_;
  }

  scratch_folder scratch_;
  pid_t id_ = 0;
  int status_ = 0;
  bool ended_ = false;
};

struct finished_run {
  int exit_code;
  std::string output;

  [[nodiscard]] bool says(const std::string& text) const {
    return output.find(text) != std::string::npos;
  }
};

inline finished_run run(std::vector<std::string> command) {
  child_process child(std::move(command));
  const int exit_code = child.wait();
  return {exit_code, child.output()};
}
