#include "callers.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "conversation.hpp"

namespace soak {
namespace {

std::string name_of(Manner manner) {
  static constexpr std::array names{"brisk", "slow", "resetting", "silent", "deaf"};
  return names.at(static_cast<std::size_t>(manner));
}

bool may_be_cut_short(const Scene& scene) { return scene.is_stopping || scene.is_lossy; }

/// Goes before TLS, as a balancer's header does.
class Announcer final : public Handler<ByteView> {
 public:
  explicit Announcer(std::string header) : header_(std::move(header)) {}

  void on_active(Context& context) override {
    context.write(header_);
    context.fire_active();
  }

 private:
  std::string header_;
};

class Caller final : public Handler<ByteView> {
 public:
  Caller(Scene& scene, const Door& door, Manner manner, std::string name, Conversation talk, Dice dice)
      : scene_(scene), door_(door), manner_(manner), name_(std::move(name)), talk_(std::move(talk)), dice_(dice) {}

  void on_active(Context& context) override {
    if (manner_ == Manner::silent) return;
    if (manner_ == Manner::deaf) return keep_sending(context);
    if (manner_ == Manner::resetting) context.schedule([&context] { context.abort(); }, dice_.up_to(8ms));
    send_more(context);
  }

  void on_read(Context& context, ByteView data) override {
    if (!context.loop().in_event_loop()) fail(context, "was given a read away from its loop");
    scene_.ledger.note("bytes checked", data.size());
    unmatched_ += data.text();
    if (!match()) return fail(context, fmt::format("got {:?}", unmatched_.substr(0, 100)));
    if (talk_.replies.empty()) context.shutdown_output();
    if (manner_ != Manner::slow || dice_.one_in(2)) return;
    context.pause_reading();
    context.schedule([&context] { context.resume_reading(); }, dice_.up_to(10ms));
  }

  void on_error(Context& context, const Failure& failure) override {
    if (error_.empty()) error_ = failure.message();
    context.close();
  }

  void on_draining(Context& context) override {
    has_given_up_ = true;
    context.abort();
  }

  void on_inactive(Context& context) override {
    if (has_given_up_) return;
    if (const std::error_code reason = context.channel().close_reason()) error_ += " (" + reason.message() + ")";
    if (manner_ == Manner::resetting || door_.is_impatient) return scene_.ledger.note("peer: " + name_of(manner_));
    if (talk_.replies.empty() && !was_parted_from_) return note_success();
    if (!may_be_cut_short(scene_)) return fail(context, "was cut short: " + error_);
    if (error_.empty() && !unmatched_.empty() && !talk_.replies.front().may_be_cut) {
      fail(context, "saw an orderly end in the middle of a reply");
    }
  }

 private:
  void send_more(Context& context) {
    // A slow peer's pieces go down to one byte, but there are only so many.
    const std::size_t most = ++pieces_ < 24 ? 1 + dice_.size(16) : talk_.request.size();
    const ByteView piece = ByteView(talk_.request).skip(sent_).first(most);
    sent_ += piece.size();
    context.write(piece);
    if (dice_.one_in(2)) context.flush();
    if (sent_ < talk_.request.size()) {
      const Duration pause = manner_ == Manner::brisk ? 0ms : dice_.up_to(4ms);
      context.schedule([this, &context] { send_more(context); }, pause);
    } else if (!talk_.ends_itself && dice_.one_in(2)) {
      has_half_closed_ = true;
      context.shutdown_output();
    }
  }

  void keep_sending(Context& context) {
    if (context.is_writable()) context.write(dice_.bytes(48 << 10));
    context.schedule([this, &context] { keep_sending(context); }, 5ms);
  }

  /// Takes whole replies off `unmatched_`. Returns false if what is left cannot begin the next.
  bool match() {
    while (!unmatched_.empty()) {
      if (talk_.replies.empty() || manner_ == Manner::silent) return false;
      const Reply& reply = talk_.replies.front();
      const bool is_last = has_half_closed_ && talk_.replies.size() == 1;
      const bool may_part = !reply.parting.empty() && (scene_.is_stopping || is_last);
      if (unmatched_.starts_with(reply.usual)) {
        unmatched_.erase(0, reply.usual.size());
        talk_.replies.pop_front();
      } else if (may_part && unmatched_.starts_with(reply.parting)) {
        unmatched_.erase(0, reply.parting.size());
        talk_.replies.clear();
        was_parted_from_ = !is_last;
      } else {
        return reply.usual.starts_with(unmatched_) || (may_part && reply.parting.starts_with(unmatched_));
      }
    }
    return true;
  }

  void note_success() const {
    scene_.ledger.note("peer: " + name_of(manner_));
    scene_.ledger.note("protocol: " + talk_.protocol);
    if (door_.has_tls) scene_.ledger.note("protocol: TLS");
    if (door_.has_proxy_header) scene_.ledger.note("protocol: PROXY");
  }

  void fail(Context& context, const std::string& what) {
    if (std::exchange(has_given_up_, true)) return;
    const std::string next = talk_.replies.empty() ? "" : talk_.replies.front().usual.substr(0, 100);
    scene_.ledger.fault(fmt::format("{} {}\n  It had sent {} of {} bytes, and awaited {} replies, the first {:?}",
                                    name_, what, sent_, talk_.request.size(), talk_.replies.size(), next));
    context.abort();
  }

  Scene& scene_;
  Door door_;
  Manner manner_;
  std::string name_;
  Conversation talk_;
  Dice dice_;
  std::size_t sent_ = 0;
  std::size_t pieces_ = 0;
  std::string unmatched_;
  std::string error_;
  bool has_half_closed_ = false;
  bool has_given_up_ = false;
  bool was_parted_from_ = false;
};

/// Sends a few datagrams at once, and wants each back once.
class DatagramCaller final : public Handler<Datagram> {
 public:
  DatagramCaller(Scene& scene, Dice dice, Roll<std::string>::Ticket dialling, Roll<std::string>::Ticket counted)
      : scene_(scene), dialling_(std::move(dialling)), counted_(std::move(counted)) {
    for (std::size_t left = 1 + dice.below(6); left > 0; --left) awaited_.insert(dice.bytes(dice.size(11)));
  }

  void on_active(Context& context) override {
    for (const std::string_view bytes : awaited_) context.write(Datagram{bytes});
    context.flush();
    give_up_if_excused(context);
    dialling_.reset();
  }

  void on_read(Context& context, Datagram datagram) override {
    const auto found = awaited_.find(datagram.data.text());
    if (found == awaited_.end() || datagram.truncated) return scene_.ledger.fault("a wrong datagram came back");
    scene_.ledger.note("bytes checked", found->size());
    awaited_.erase(found);
    if (!awaited_.empty()) return;
    scene_.ledger.note("protocol: UDP");
    context.close();
  }

  void on_error(Context& /*context*/, const Failure& failure) override {
    if (!may_be_cut_short(scene_)) scene_.ledger.fault("a datagram failed: " + failure.message());
  }

 private:
  void give_up_if_excused(Context& context) {
    context.schedule([this, &context] { may_be_cut_short(scene_) ? context.close() : give_up_if_excused(context); },
                     50ms);
  }

  Scene& scene_;
  Roll<std::string>::Ticket dialling_;
  Roll<std::string>::Ticket counted_;
  std::multiset<std::string_view> awaited_;
};

/// Call it before the connect begins.
auto judge_of_connect(Scene& scene, bool may_be_reset = false) {
  return [&scene, may_be_reset, edges = scene.ledger.shortage_edges.load(), dialling = scene.dialling.add("a connect"),
          unfinished = scene.unfinished.add("a connect")](const Future<Channel>& connect) {
    const Failure failure = connect.failure();
    if (may_be_reset && failure.code() == std::errc::connection_reset) return;
    if (failure.code() == std::errc::too_many_files_open && scene.ledger.was_short_since(edges)) {
      scene.ledger.note("no descriptor: connect");
    } else if (failure && !may_be_cut_short(scene)) {
      scene.ledger.fault(failure.message());
    }
  };
}

}  // namespace

void call(Scene& scene, EventLoopGroup& loops, const Door& door, Manner manner, std::size_t size_bits, Dice dice) {
  Conversation talk = make_conversation(door, size_bits, dice);
  std::string name = fmt::format("a {} peer of {}{}{}", name_of(manner), talk.protocol, door.has_tls ? " over TLS" : "",
                                 door.has_proxy_header ? " behind a PROXY header" : "");
  // On a busy machine an impatient server can give up before the peer's loop has seen that it is connected.
  const auto judge = judge_of_connect(scene, door.is_impatient);
  Bootstrap(loops)
      .options({.auto_read = manner != Manner::deaf, .stall_timeout = 1h})
      .option(SocketOption::send_buffer_bytes, socket_buffer_bytes)
      .option(SocketOption::receive_buffer_bytes, socket_buffer_bytes)
      .pipeline([&scene, door, manner, name = std::move(name), talk = std::move(talk), dice](Pipeline& pipeline) {
        if (manner != Manner::silent) {
          if (door.has_proxy_header) pipeline.emplace_back<Announcer>(talk.proxy_header);
          if (door.has_tls) pipeline.emplace_back<TlsHandler>(scene.credentials.client, "localhost");
        }
        pipeline.emplace_back<Enrolled>(scene, scene.calling, name);
        pipeline.emplace_back<Caller>(scene, door, manner, name, talk, dice);
      })
      .connect(door.address)
      .add_listener(judge);
}

void call_by_datagram(Scene& scene, EventLoopGroup& loops, const Address& server, Dice dice) {
  const std::string name = "a peer of UDP";
  if (scene.datagram_calls.size() >= 4) return;  // any more could overflow the server's socket, and so be lost
  const auto judge = judge_of_connect(scene);
  DatagramBootstrap(loops)
      .pipeline([&scene, name, dice, dialling = scene.dialling.add(name),
                 counted = scene.datagram_calls.add(name)](Pipeline& pipeline) {
        pipeline.emplace_back<Enrolled>(scene, scene.calling, name);
        pipeline.emplace_back<DatagramCaller>(scene, dice, dialling, counted);
      })
      .connect(server)
      .add_listener(judge);
}

}  // namespace soak
