#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include <loopyard/transport.hpp>

namespace loopyard::sim {

struct Socket;

/// The transport that has adopted a socket.
class Watcher {
 public:
  /// Something about the socket has changed, which may or may not be worth reporting.
  virtual void notice(const Socket& socket) = 0;

 protected:
  ~Watcher() = default;
};

class ByteQueue {
 public:
  [[nodiscard]] ByteView view() const noexcept { return ByteView(bytes_).skip(consumed_); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size() - consumed_; }
  void push(ByteView more) { bytes_ += more.text(); }

  void pop(std::size_t count) {
    consumed_ += count;
    if (consumed_ < size()) return;
    bytes_ = bytes_.substr(consumed_);
    bytes_.shrink_to_fit();
    consumed_ = 0;
  }

 private:
  std::string bytes_;
  std::size_t consumed_ = 0;
};

struct Segment {
  enum class Kind : std::uint8_t { connect, accept, data, fin, reset };

  Kind kind;
  TimePoint due;
  std::size_t size;
};

/// One side of a connection. It outlives its socket for as long as it has anything to deliver.
struct End {
  Socket* socket = nullptr;  ///< Null before the server has accepted, and after a close.
  Address address;
  std::list<Segment> segments;  ///< Sent, and not yet taken by the other side.
  ByteQueue output;             ///< The bytes of those segments.
  ByteQueue input;
  std::optional<Errno> connected;
  std::optional<Errno> input_end;
  Errno send_error = 0;
  bool awaits_arrival = false;  ///< The scheduler or a partition will make it transmit again.
  bool is_reset = false;
};

struct Connection {
  static constexpr std::size_t client = 0;
  static constexpr std::size_t server = 1;

  std::array<End, 2> ends;
};

/// One end, and a share in its connection.
struct Side {
  std::shared_ptr<Connection> connection;
  std::size_t index = Connection::client;

  explicit operator bool() const noexcept { return connection != nullptr; }
  End* operator->() const noexcept { return &connection->ends[index]; }
  [[nodiscard]] Side other() const { return {connection, 1 - index}; }
};

struct Socket {
  static constexpr int default_buffer = 128 * 1024;

  Socket(Descriptor number, Family its_family, bool datagram)
      : descriptor(number), family(its_family), is_datagram(datagram), local{.family = its_family} {
    option(SocketOption::send_buffer_bytes) = option(SocketOption::receive_buffer_bytes) = default_buffer;
  }

  [[nodiscard]] int& option(SocketOption which) { return options[static_cast<std::size_t>(which)]; }
  [[nodiscard]] std::size_t option_value(SocketOption which) const {
    return static_cast<std::size_t>(options[static_cast<std::size_t>(which)]);
  }
  void changed() const {
    if (watcher != nullptr) watcher->notice(*this);
  }

  Descriptor descriptor;
  Family family;
  bool is_datagram;
  bool is_bound = false;
  Address local;
  std::array<int, static_cast<std::size_t>(SocketOption::traffic_class) + 1> options{};
  Watcher* watcher = nullptr;
  std::uint32_t slot = 0;

  // A stream.
  Side side;

  // A listener.
  std::size_t backlog_limit = 0;  ///< Zero unless it listens.
  std::list<Socket*> backlog;
  std::list<Side> held_connects;  ///< Those that found the backlog full.

  // A datagram socket.
  Address peer;
  std::list<Datagram::Owned> datagrams;
  std::size_t datagram_bytes = 0;
  Errno read_error = 0;
};

}  // namespace loopyard::sim
