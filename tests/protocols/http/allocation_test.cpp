#include <cstdlib>
#include <new>

#include "support.hpp"

// A program of its own, since it replaces the allocator.

namespace {

thread_local std::size_t allocated_bytes = 0;

}  // namespace

void* operator new(std::size_t size) {
  allocated_bytes += size;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace http_tests {

/// Counts what the handlers after it allocate for a read, and keeps their writes from the test kit, which copies.
struct Meter final : Codec<ByteView, ByteView> {
  void on_read(Context& context, ByteView data) override {
    const std::size_t before = allocated_bytes;
    context.fire_read(data);
    allocated = allocated_bytes - before;
  }
  void on_write(Context& /*context*/, ByteView data) override { written += data.size(); }

  std::size_t allocated = 0;
  std::size_t written = 0;
};

TEST(HttpMemory, ASmallExchangeTakesNoneAndAClaimedSizeTakesLittle) {
  Meter* meter = nullptr;
  const auto metered = [&](Pipeline& p) {
    meter = &p.emplace_back<Meter>();
    http::serve([](const http::Request& request) {
      return request.reply().header("Content-Type", "text/plain").body(request.body);
    })(p);
  };
  Peer peer(metered);
  peer.send(get("/", "Accept: */*\r\n") + post("Content-Length: 2\r\n", "hi"));
  EXPECT_GT(meter->written, 2 * ok("").size());
  EXPECT_EQ(meter->allocated, 0U);

  for (const std::string& claim : {post("Content-Length: 16000000\r\n", "x"), post(chunked, "f00000\r\nx")}) {
    Peer claimant(metered);
    claimant.send(claim);
    EXPECT_EQ(meter->written, 0U);
    EXPECT_GT(meter->allocated, 0U);
    EXPECT_LT(meter->allocated, 8000U);
  }
}

}  // namespace http_tests
