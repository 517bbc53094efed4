#include "connection.hpp"

#include <arpa/inet.h>

#include <cstring>

#include <fmt/format.h>

namespace loopyard::tls {
namespace {

bool is_ip_address(const std::string& name) {
  in6_addr room{};
  return name.find('\0') == std::string::npos &&
         (inet_pton(AF_INET, name.c_str(), &room) == 1 || inet_pton(AF_INET6, name.c_str(), &room) == 1);
}

/// OpenSSL checks nothing for an empty name, and takes one that starts with a dot for a pattern.
bool is_host_name(const std::string& name) {
  return !name.empty() && name.size() <= 253 && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

}  // namespace

const BIO_METHOD* Connection::bio_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "loopyard");
    require(made != nullptr, "start OpenSSL");
    BIO_meth_set_read_ex(made, [](BIO* bio, char* into, std::size_t room, std::size_t* count) {
      ByteView& input = static_cast<Connection*>(BIO_get_data(bio))->input_;
      *count = input.text().copy(into, room);
      input = input.skip(*count);
      BIO_clear_retry_flags(bio);
      if (*count == 0) BIO_set_retry_read(bio);
      return *count != 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(made, [](BIO* bio, const char* from, std::size_t size, std::size_t* count) {
      BIO_clear_retry_flags(bio);
      try {
        static_cast<Connection*>(BIO_get_data(bio))->output_.append({from, size});
      } catch (const std::bad_alloc&) {
        return 0;
      }
      *count = size;
      return 1;
    });
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

Connection::Connection(std::shared_ptr<const Credentials> credentials)
    : credentials_(std::move(credentials)), ssl_(SSL_new(credentials_->native())) {
  BIO* const bio = ssl_ ? BIO_new(bio_method()) : nullptr;
  require(bio != nullptr, "make a TLS connection");
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_accept_state(ssl_.get());
}

Connection::Connection(std::shared_ptr<const Credentials> credentials, std::string_view server_name)
    : Connection(std::move(credentials)) {
  SSL_set_connect_state(ssl_.get());
  server_name_ = lower_case(server_name.ends_with('.') ? server_name.substr(0, server_name.size() - 1) : server_name);
  X509_VERIFY_PARAM* const checks = SSL_get0_param(ssl_.get());
  if (is_ip_address(server_name_)) {  // which SNI cannot carry
    require(X509_VERIFY_PARAM_set1_ip_asc(checks, server_name_.c_str()) == 1, "expect that address");
    return;
  }
  if (!is_host_name(server_name_)) {
    throw Error(
        fmt::format("a TLS client must say whom it expects, and {:?} is no host name or IP address; give one "
                    "such as \"example.com\" or \"::1\", with no port",
                    server_name));
  }
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  require(X509_VERIFY_PARAM_set1_host(checks, server_name_.data(), server_name_.size()) == 1 &&
              SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, server_name_.data()) == 1,
          "expect that name");
}

template <class Call>
Connection::Step Connection::run(ByteView& input, Call call) noexcept {
  // What other code has left on this thread would be taken for this connection's. Looking is cheaper than clearing.
  if (ERR_peek_error() != 0) ERR_clear_error();
  input_ = input;
  const int result = call();
  gathered_bytes_ = result == 1 ? 0 : gathered_bytes_ + input.size() - input_.size();
  input = std::exchange(input_, {});
  if (result == 1) return Step::done;
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return Step::needs_input;
  return error == SSL_ERROR_ZERO_RETURN ? Step::peer_closed : Step::failed;
}

Connection::Step Connection::shake_hands(ByteView& input) noexcept {
  const Step step = run(input, [this] { return SSL_do_handshake(ssl_.get()); });
  if (step == Step::done) release_buffers();
  return step;
}

Connection::Step Connection::decrypt(ByteView& input, Plaintext& plaintext) noexcept {
  const Step step =
      run(input, [&] { return SSL_read_ex(ssl_.get(), plaintext.bytes.data(), record_bytes, &plaintext.size); });
  if (step == Step::needs_input) release_buffers();
  return step;
}

/// OpenSSL lets its buffers go after data, but not after the handshake or a ticket.
void Connection::release_buffers() noexcept {
  // Before 3.0.14 it would not notice a record of which it has only the header.
  const bool is_between_records =
      std::strcmp(SSL_rstate_string(ssl_.get()), "RH") == 0 && SSL_has_pending(ssl_.get()) == 0;
  if (!is_between_records) return;
  SSL_free_buffers(ssl_.get());
  gathered_bytes_ = 0;
}

bool Connection::encrypt(ByteView data) noexcept {
  std::size_t taken = 0;
  return data.empty() || SSL_write_ex(ssl_.get(), data.data(), data.size(), &taken) == 1;
}

bool Connection::notify_close() noexcept { return SSL_shutdown(ssl_.get()) >= 0; }

TlsSession Connection::session() const {
  const SSL* const ssl = ssl_.get();
  TlsSession session{.version = SSL_version(ssl) == TLS1_2_VERSION ? TlsVersion::v1_2 : TlsVersion::v1_3,
                     .cipher = SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl)),
                     .resumed = SSL_session_reused(ssl) == 1};
  const unsigned char* protocol = nullptr;
  unsigned protocol_size = 0;
  SSL_get0_alpn_selected(ssl, &protocol, &protocol_size);
  session.protocol = ByteView(protocol, protocol_size).text();
  if (const char* const name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name)) session.server_name = name;
  if (X509* const peer = SSL_get0_peer_certificate(ssl)) {
    session.peer_subject =
        printed([peer](BIO* text) { X509_NAME_print_ex(text, X509_get_subject_name(peer), 0, XN_FLAG_RFC2253); });
    session.peer_certificate = Bytes(printed([peer](BIO* der) { i2d_X509_bio(der, peer); }));
  }
  return session;
}

}  // namespace loopyard::tls
