// Boost.Asio at its fastest: no locks, a concrete executor, callbacks, and no shared ownership.

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/write.hpp>

#include "servers/peer.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Stream = asio::generic::stream_protocol;  // TCP or Unix.
using Socket = asio::basic_stream_socket<Stream, Executor>;
using Acceptor = asio::basic_socket_acceptor<Stream, Executor>;

/// Owned by the handler of its one pending operation.
struct Connection {
  Connection(Socket accepted, Service offered) : socket(std::move(accepted)), service(offered) {}

  Socket socket;
  Service service;
  FrameBatcher frames;
  std::string output;
  std::vector<char> input = std::vector<char>(2048);
  bool filled = false;  // The last read filled `input`, so it grows.
};

void read(std::unique_ptr<Connection> owner);

void reply(std::unique_ptr<Connection> owner, std::size_t received) {
  Connection& connection = *owner;
  connection.filled = received == connection.input.size();
  std::string_view bytes(connection.input.data(), received);
  if (connection.service != Service::echo)
    bytes = connection.frames.reply_to(connection.service, bytes, connection.output);
  if (bytes.empty()) return read(std::move(owner));
  const auto without_size_cap = [](error_code error, std::size_t) { return error ? 0 : SIZE_MAX; };
  asio::async_write(connection.socket, asio::buffer(bytes.data(), bytes.size()), without_size_cap,
                    [owner = std::move(owner)](error_code error, std::size_t) mutable {
                      if (!error) read(std::move(owner));
                    });
}

void read(std::unique_ptr<Connection> owner) {
  Connection& connection = *owner;
  if (connection.filled) connection.input.resize(std::min<std::size_t>(4 * connection.input.size(), 256 * 1024));
  connection.socket.async_read_some(asio::buffer(connection.input),
                                    [owner = std::move(owner)](error_code error, std::size_t received) mutable {
                                      if (!error) reply(std::move(owner), received);
                                    });
}

void accept(Acceptor& acceptor, Service service) {
  acceptor.async_accept([&acceptor, service](error_code error, Socket socket) {
    if (!error) read(std::make_unique<Connection>(std::move(socket), service));
    accept(acceptor, service);
  });
}

class DatagramEcho {
 public:
  DatagramEcho(const Executor& executor, int fd) : socket_(executor, asio::ip::udp::v4(), fd) {}

  void receive() {
    socket_.async_receive_from(asio::buffer(bytes_), sender_, [this](error_code error, std::size_t size) {
      if (!error) socket_.send_to(asio::buffer(bytes_, size), sender_, 0, error);
      receive();
    });
  }

 private:
  asio::basic_datagram_socket<asio::ip::udp, Executor> socket_;
  asio::ip::udp::endpoint sender_;
  std::array<char, 65536> bytes_{};
};

void serve(const ServerArguments& arguments, int fd) {
  asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  if (arguments.service == Service::udp) {
    DatagramEcho echo(context.get_executor(), fd);
    echo.receive();
    context.run();
  } else {
    Acceptor acceptor(context.get_executor(), Stream(Address(arguments.address).data()->sa_family, 0), fd);
    accept(acceptor, arguments.service);
    context.run();
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::peer_main(argc, argv, bench::serve); }
