#pragma once

// The part of kqueue(2) that a socket poller needs, for tests on Linux. What is not emulated is not declared, so code
// that needs it does not compile. Unlike BSD, it leaves `fflags` empty: a socket's error is found only in the socket.

#include <cstdint>
#include <ctime>

#define LOOPYARD_EMULATED_KEVENT 1

#define EVFILT_READ (-1)
#define EVFILT_WRITE (-2)

#define EV_ADD 0x0001
#define EV_DELETE 0x0002
#define EV_ERROR 0x4000
#define EV_EOF 0x8000

// The manuals give a structure and a function the same name.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"

struct kevent {  // NOLINT(readability-identifier-naming)
  std::uintptr_t ident;
  short filter;
  unsigned short flags;
  unsigned fflags;
  std::intptr_t data;
  void* udata;
};

int kqueue();
int kevent(int queue, const struct kevent* changes, int change_count, struct kevent* events, int event_count,
           const timespec* timeout);

#pragma GCC diagnostic pop
