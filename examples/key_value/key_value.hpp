// A key-value store with a shard on each loop, and so no lock. Clients may pipeline their commands.
//
//   SET key size, a line ending, and that many bytes    OK
//   GET key                                             VALUE size, a line ending, the bytes and another; or NONE
//   DEL key                                             OK, or NONE
//
// A value may hold any bytes, up to the decoder's limit of 16 MiB. Nothing limits the size of the store.

#pragma once

#include <any>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <loopyard/byte_decoder.hpp>
#include <loopyard/idle.hpp>
#include <loopyard/loopyard.hpp>
#include <loopyard/reply_sequencer.hpp>

namespace key_value {

using namespace loopyard;

/// A bad line is a command too, with no verb, so that its error takes its turn among the replies.
struct Command {
  std::string verb;
  std::string key;
  std::string value;
};

class CommandDecoder final : public ByteDecoder<Command> {
  static constexpr std::size_t max_line_bytes = 1024;

  std::size_t decode(Context& context, ByteView input) override {
    const std::string_view text = input.text();
    const std::size_t end = text.substr(0, max_line_bytes).find('\n');
    if (end == std::string_view::npos) {
      if (text.size() >= max_line_bytes) throw TooLongFrame("a command's line is longer than 1 KiB");
      return 0;
    }

    std::istringstream line(std::string(text.substr(0, end)));
    Command command;
    if (!(line >> command.verb)) return end + 1;  // blank, as after a value that was typed
    line >> command.key;
    std::size_t size = 0;
    if (command.verb == "SET" && !(line >> size)) throw CorruptedFrame("SET has no size, so its end cannot be found");
    if (!line) command.verb.clear();

    const std::string_view rest = text.substr(end + 1);
    if (rest.size() < size) return 0;
    command.value = rest.substr(0, size);
    emit(context, std::move(command));
    return end + 1 + size;
  }
};

using Shard = std::unordered_map<std::string, std::string>;

inline std::string run(Shard& shard, Command command) {
  if (command.verb == "SET") {
    shard.insert_or_assign(std::move(command.key), std::move(command.value));
    return "OK\n";
  }
  if (command.verb == "DEL") return shard.erase(command.key) != 0 ? "OK\n" : "NONE\n";
  if (command.verb != "GET") return "ERROR expected SET key size, GET key or DEL key\n";
  const auto found = shard.find(command.key);
  if (found == shard.end()) return "NONE\n";
  return "VALUE " + std::to_string(found->second.size()) + "\n" + found->second + "\n";
}

/// Sends each command to the loop that owns its key, which answers from there.
class Session final : public Handler<Ticketed<Command>, Answer<ByteView>> {
 public:
  Session(EventLoopGroup& loops, std::shared_ptr<LoopLocal<Shard>> shards)
      : loops_(loops), shards_(std::move(shards)) {}

  void on_read(Context& context, Ticketed<Command> request) override {
    const Ticket ticket = request.ticket;
    EventLoop& owner = loops_[std::hash<std::string>()(request.message.key) % loops_.size()];
    try {
      owner.execute(
          [shards = shards_, later = context.retain(), ticket, command = std::move(request.message)]() mutable {
            later->write({ticket, run(shards->get(), std::move(command))});
          });
    } catch (const RejectedExecution&) {
      context.write({ticket, "ERROR shutting down\n"});
    }
  }

  /// Silent peers would otherwise keep their seats until `max_connections` let nobody in.
  void on_user_event(Context& context, const std::any& event) override {
    if (event.type() == typeid(Idle)) context.close();
  }

 private:
  EventLoopGroup& loops_;
  std::shared_ptr<LoopLocal<Shard>> shards_;  // shared, since tasks run until the engine has stopped
};

inline Future<Server> serve(EventLoopGroup& loops, const std::string& address) {
  return ServerBootstrap(loops)
      .child_pipeline([&loops, shards = std::make_shared<LoopLocal<Shard>>(loops)](Pipeline& pipeline) {
        pipeline.emplace_back<IdleDetector>(IdleTimes{.all = std::chrono::minutes(10)});
        pipeline.emplace_back<CommandDecoder>();
        pipeline.emplace_back<ReplySequencer<Command, ByteView>>();
        pipeline.emplace_back<Session>(loops, shards);
      })
      .bind(address);
}

}  // namespace key_value
