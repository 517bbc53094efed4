// libevent: bufferevents on an unlocked base with a change list, and frames through the evbuffer calls.

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>

#include "servers/peer.hpp"

namespace bench {
namespace {

void echo_bytes(bufferevent* stream, void*) { bufferevent_write_buffer(stream, bufferevent_get_input(stream)); }

void echo_frames(bufferevent* stream, void*) {
  evbuffer* input = bufferevent_get_input(stream);
  std::uint32_t header = 0;
  while (evbuffer_copyout(input, &header, sizeof header) == ev_ssize_t{frame_header_size}) {
    const std::size_t size = frame_header_size + ntohl(header);
    if (evbuffer_get_length(input) < size) return;
    evbuffer_remove_buffer(input, bufferevent_get_output(stream), size);
  }
}

void echo_lines(bufferevent* stream, void*) {
  evbuffer* input = bufferevent_get_input(stream);
  for (ev_ssize_t end = 0; (end = evbuffer_search_eol(input, nullptr, nullptr, EVBUFFER_EOL_LF).pos) >= 0;) {
    evbuffer_remove_buffer(input, bufferevent_get_output(stream), static_cast<std::size_t>(end) + 1);
  }
}

template <bufferevent_data_cb OnRead>
void on_accept(evconnlistener* listener, evutil_socket_t fd, sockaddr*, int, void*) {
  bufferevent* stream = bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE);
  bufferevent_setcb(
      stream, OnRead, nullptr, [](bufferevent* ended, short, void*) { bufferevent_free(ended); }, nullptr);
  bufferevent_set_max_single_write(stream, 256 * 1024);
  bufferevent_enable(stream, EV_READ);
}

void serve(const ServerArguments& arguments, int fd) {
  if (arguments.service == Service::udp) throw Unsupported("bufferevents carry no datagrams");
  event_config* config = event_config_new();
  event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
  event_base* base = event_base_new_with_config(config);
  event_config_free(config);
  const evconnlistener_cb accept = arguments.service == Service::frames  ? on_accept<echo_frames>
                                   : arguments.service == Service::lines ? on_accept<echo_lines>
                                                                         : on_accept<echo_bytes>;
  if (base == nullptr || evconnlistener_new(base, accept, nullptr, 0, 0, fd) == nullptr) {
    throw std::runtime_error("libevent could not start");
  }
  event_base_dispatch(base);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::peer_main(argc, argv, bench::serve); }
