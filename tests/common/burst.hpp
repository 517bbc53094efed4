#pragma once

#include <cstddef>

#include <loopyard/handler.hpp>

#include "heap.hpp"

namespace common {

/// Gives `bytes` to a channel's handlers as one burst, and returns by how much the heap has grown. [loop thread]
[[nodiscard]] inline std::ptrdiff_t heap_kept_of_burst(const loopyard::Channel& channel, loopyard::ByteView bytes) {
  struct Source final : loopyard::Handler<loopyard::ByteView> {
    void on_added(Context& context) override { place = &context; }
    Context* place = nullptr;
  };
  const Source& source = channel.pipeline().emplace_front<Source>();
  const std::size_t before = heap_in_use();
  source.place->fire_read(bytes);
  source.place->fire_read_complete();
  return static_cast<std::ptrdiff_t>(heap_in_use() - before);
}

}  // namespace common
