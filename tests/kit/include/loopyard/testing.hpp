#pragma once

// The whole test kit. Link `loopyard::testing`.

#include <loopyard/testing/captured_log.hpp>
#include <loopyard/testing/embedded_channel.hpp>
#include <loopyard/testing/engine_test.hpp>
#include <loopyard/testing/fake_loops.hpp>
#include <loopyard/testing/manual_clock.hpp>
#include <loopyard/testing/numbered_bytes.hpp>
#include <loopyard/testing/simulation_test.hpp>
#include <loopyard/testing/transport_test.hpp>
#include <loopyard/testing/transports.hpp>
