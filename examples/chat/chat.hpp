#pragma once

#include <any>
#include <chrono>
#include <mutex>
#include <string>
#include <unordered_set>

#include <loopyard/delimited.hpp>
#include <loopyard/idle.hpp>
#include <loopyard/loopyard.hpp>

namespace chat {

using namespace loopyard;

/// Everyone who is present, on whichever loop.
class Room {
 public:
  void join(const Channel& member) {
    const std::lock_guard lock(mutex_);
    members_.insert(member);
  }

  void leave(const Channel& member) {
    const std::lock_guard lock(mutex_);
    members_.erase(member);
  }

  /// A member who has stopped reading misses lines, and holds nobody up.
  void say(const std::string& text) {
    const Bytes line(text + "\n");  // one copy, for all of them
    const std::lock_guard lock(mutex_);
    for (const Channel& member : members_) {
      if (member.is_writable()) member.write(line);
    }
  }

 private:
  std::mutex mutex_;
  std::unordered_set<Channel> members_;
};

/// The first line is the member's name, and the rest go to the room.
class Member final : public Handler<ByteView> {
 public:
  explicit Member(Room& room) : room_(room) {}

  void on_active(Context& context) override { context.write("Your name?\n"); }

  void on_read(Context& context, ByteView line) override {
    if (line.empty()) return;
    if (!name_.empty()) return room_.say(name_ + ": " + std::string(line.text()));
    name_ = line.text();
    room_.join(context.channel());
    room_.say(name_ + " joined");
  }

  void on_user_event(Context& context, const std::any& event) override {
    if (event.type() != typeid(Idle)) return;
    context.write("Goodbye: you have been silent too long\n");
    context.close();
  }

  void on_error(Context& context, const Failure& failure) override {
    if (failure.as<TooLongFrame>() != nullptr) context.write("That line was too long\n");
  }

  void on_inactive(Context& context) override {
    room_.leave(context.channel());
    if (!name_.empty()) room_.say(name_ + " left");
  }

 private:
  Room& room_;
  std::string name_;
};

/// `room` must outlive the engine.
inline Future<Server> serve(EventExecutor& loops, Room& room, const std::string& address) {
  return ServerBootstrap(loops)
      .child_pipeline([&room](Pipeline& pipeline) {
        pipeline.emplace_back<IdleDetector>(IdleTimes{.reader = std::chrono::minutes(10)});
        pipeline.emplace_back<LineDecoder>(Lines{.max_line_bytes = 1000});
        pipeline.emplace_back<Member>(room);
      })
      .bind(address);
}

}  // namespace chat
