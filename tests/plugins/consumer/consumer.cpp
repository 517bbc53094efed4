#include <cstdio>

#include <loopyard/loopyard.hpp>

int main(int argc, char** argv) {
  loopyard::Engine engine({.plugin_paths = {argv + 1, argv + argc}});
  loopyard::EventLoopGroup& workers = engine.add_group("workers", {.threads = 3, .chooser = "last"});
  std::printf("ran on %s\n", workers.submit([] { return loopyard::EventLoop::current()->name(); }).get().c_str());
}
