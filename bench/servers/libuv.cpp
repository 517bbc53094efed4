// libuv: one read buffer for the whole loop, and uv_try_write first, so that only refused bytes are copied.

#include <vector>

#include <uv.h>

#include "servers/peer.hpp"

namespace bench {
namespace {

/// The loop's `data`. A connection is a bare handle, whose own `data` is its FrameBatcher if it needs one.
struct Shared {
  Service service = Service::echo;
  std::string output;
  std::vector<char> input = std::vector<char>(20 * 65536);  // What libuv needs for its largest recvmmsg.
};

struct QueuedWrite {
  uv_write_t request;
  std::string bytes;
};

Shared& shared(const uv_loop_t* loop) { return *static_cast<Shared*>(loop->data); }

uv_buf_t to_buffer(std::string_view bytes) { return {const_cast<char*>(bytes.data()), bytes.size()}; }

void lend_input(uv_handle_t* handle, std::size_t, uv_buf_t* buffer) {
  std::vector<char>& input = shared(handle->loop).input;
  *buffer = {input.data(), handle->type == UV_UDP ? input.size() : 256 * 1024};
}

void write(uv_stream_t* stream, std::string_view bytes) {
  uv_buf_t buffer = to_buffer(bytes);
  bytes.remove_prefix(static_cast<std::size_t>(std::max(uv_try_write(stream, &buffer, 1), 0)));
  if (bytes.empty()) return;
  auto* queued = new QueuedWrite{{}, std::string(bytes)};
  queued->request.data = queued;
  buffer = to_buffer(queued->bytes);
  const auto release = [](uv_write_t* request, int) { delete static_cast<QueuedWrite*>(request->data); };
  if (uv_write(&queued->request, stream, &buffer, 1, release) < 0) delete queued;
}

template <typename Handle>
void on_read(uv_stream_t* stream, ssize_t received, const uv_buf_t* buffer) {
  if (received < 0) {
    return uv_close(reinterpret_cast<uv_handle_t*>(stream), [](uv_handle_t* handle) {
      delete static_cast<FrameBatcher*>(handle->data);
      delete reinterpret_cast<Handle*>(handle);
    });
  }
  std::string_view reply(buffer->base, static_cast<std::size_t>(received));
  if (auto* frames = static_cast<FrameBatcher*>(stream->data)) {
    reply = frames->reply_to(shared(stream->loop).service, reply, shared(stream->loop).output);
  }
  if (!reply.empty()) write(stream, reply);
}

int initialize(uv_loop_t* loop, uv_tcp_t* handle) { return uv_tcp_init(loop, handle); }
int initialize(uv_loop_t* loop, uv_pipe_t* handle) { return uv_pipe_init(loop, handle, 0); }

template <typename Handle>
uv_stream_t* new_stream(uv_loop_t* loop) {
  auto* handle = new Handle{};
  check_status(initialize(loop, handle), "initializing a stream");
  return reinterpret_cast<uv_stream_t*>(handle);
}

template <typename Handle>
void on_connection(uv_stream_t* listener, int status) {
  if (status < 0) return;
  uv_stream_t* stream = new_stream<Handle>(listener->loop);
  if (shared(listener->loop).service != Service::echo) stream->data = new FrameBatcher;
  check_status(uv_accept(listener, stream), "uv_accept");
  check_status(uv_read_start(stream, lend_input, on_read<Handle>), "uv_read_start");
}

template <typename Handle>
void listen_on(uv_loop_t* loop, int fd, int (*open)(Handle*, int)) {
  uv_stream_t* listener = new_stream<Handle>(loop);
  check_status(open(reinterpret_cast<Handle*>(listener), fd), "opening the listener");
  check_status(uv_listen(listener, SOMAXCONN, on_connection<Handle>), "uv_listen");
}

void on_datagram(uv_udp_t* socket, ssize_t received, const uv_buf_t* buffer, const sockaddr* sender, unsigned) {
  if (received <= 0) return;
  const uv_buf_t reply{buffer->base, static_cast<std::size_t>(received)};
  uv_udp_try_send(socket, &reply, 1, sender);
}

void serve(const ServerArguments& arguments, int fd) {
  Shared state;
  state.service = arguments.service;
  uv_loop_t loop{};
  check_status(uv_loop_init(&loop), "uv_loop_init");
  loop.data = &state;
  uv_udp_t datagrams{};
  if (arguments.service == Service::udp) {
    check_status(uv_udp_init_ex(&loop, &datagrams, UV_UDP_RECVMMSG), "uv_udp_init_ex");
    check_status(uv_udp_open(&datagrams, fd), "uv_udp_open");
    check_status(uv_udp_recv_start(&datagrams, lend_input, on_datagram), "uv_udp_recv_start");
  } else if (Address(arguments.address).is_unix()) {
    listen_on(&loop, fd, uv_pipe_open);
  } else {
    listen_on(&loop, fd, uv_tcp_open);
  }
  uv_run(&loop, UV_RUN_DEFAULT);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::peer_main(argc, argv, bench::serve); }
