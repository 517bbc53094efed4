// Asio's TLS stream, with no locks, and with OpenSSL set up as Loopyard sets it up so that neither does more work.

#include <array>
#include <memory>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

#include "servers/peer.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<tcp, asio::io_context::executor_type>;

/// Owned by the handler of its one pending operation.
struct Connection {
  Connection(Socket socket, asio::ssl::context& tls) : stream(std::move(socket), tls) {}

  asio::ssl::stream<Socket> stream;
  std::array<char, 16384> record;  // The stream reads and writes one at a time.
};

void echo(std::unique_ptr<Connection> owner) {
  Connection& connection = *owner;
  connection.stream.async_read_some(asio::buffer(connection.record), [&connection, owner = std::move(owner)](
                                                                         error_code error, std::size_t size) mutable {
    if (error) return;
    asio::async_write(connection.stream, asio::buffer(connection.record, size),
                      [owner = std::move(owner)](error_code failure, std::size_t) mutable {
                        if (!failure) echo(std::move(owner));
                      });
  });
}

void accept(Acceptor& acceptor, asio::ssl::context& tls) {
  acceptor.async_accept([&](error_code error, Socket socket) {
    accept(acceptor, tls);
    if (error) return;
    auto owner = std::make_unique<Connection>(std::move(socket), tls);
    auto& stream = owner->stream;
    stream.async_handshake(asio::ssl::stream_base::server, [owner = std::move(owner)](error_code failure) mutable {
      if (!failure) echo(std::move(owner));
    });
  });
}

void serve(const ServerArguments& arguments, int fd) {
  asio::ssl::context tls(asio::ssl::context::tls_server);
  tls.use_certificate_chain_file(arguments.identity);
  tls.use_private_key_file(arguments.identity, asio::ssl::context::pem);
  SSL_CTX_set_mode(tls.native_handle(), SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(tls.native_handle(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(tls.native_handle(), 1);

  asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  Acceptor acceptor(context.get_executor(), tcp::v4(), fd);
  accept(acceptor, tls);
  context.run();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::peer_main(argc, argv, bench::serve); }
