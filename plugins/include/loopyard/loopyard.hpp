#pragma once

// The whole public API of the library. Protocols and the test kit have headers and link targets of their own.

#include <loopyard/address.hpp>
#include <loopyard/bootstrap.hpp>
#include <loopyard/bytes.hpp>
#include <loopyard/channel.hpp>
#include <loopyard/combine.hpp>
#include <loopyard/coroutine.hpp>
#include <loopyard/datagram.hpp>
#include <loopyard/engine.hpp>
#include <loopyard/error.hpp>
#include <loopyard/event_loop.hpp>
#include <loopyard/event_loop_group.hpp>
#include <loopyard/future.hpp>
#include <loopyard/handler.hpp>
#include <loopyard/loop_local.hpp>
#include <loopyard/manifest.hpp>
#include <loopyard/offload.hpp>
#include <loopyard/pipeline.hpp>
#include <loopyard/rebalancer.hpp>
#include <loopyard/server.hpp>
#include <loopyard/version.hpp>
