#include "channel_test.hpp"

namespace channel_tests::datagrams {

struct Replier : Handler<Datagram> {
  void on_read(Context& context, Datagram datagram) override { context.write(datagram.reply(datagram.data)); }
};

struct Datagrams : ChannelTest {
  /// A socket with a recorder, bound to `address`, or with `connects` connected to it.
  [[nodiscard]] End open(const std::string& address, const EndSetup& setup = {}, bool connects = false) {
    const auto record = std::make_shared<Record>();
    DatagramBootstrap bootstrap(group());
    bootstrap.options(setup.options).option(SocketOption::receive_buffer_bytes, 200 << 10);
    bootstrap.pipeline([record, more = setup.pipeline](Pipeline& pipeline) {
      pipeline.emplace_back<Recorder<Datagram>>(record);
      if (more) more(pipeline);
    });
    return {await(connects ? bootstrap.connect(address) : bootstrap.bind(address)), record};
  }
  [[nodiscard]] End open_towards(const Address& peer) { return open(peer.to_string(), {}, true); }
  [[nodiscard]] End open_replier(const std::string& address = "127.0.0.1:0") {
    return open(address, {.pipeline = with<Replier>()});
  }
};
LOOPYARD_ON_EVERY_TRANSPORT(Datagrams);

TEST_P(Datagrams, MoreThanABatchKeepTheirBoundariesAndTheirOrder) {
  // Paused until all are sent, or it could keep up with the sender and find them one at a time.
  const End server = open("127.0.0.1:0", {{.auto_read = false}, with<Replier>()});
  const End client = open("127.0.0.1:0");
  std::size_t sent = 0;
  on_loop(client, [&] {
    for (std::size_t size = 1; size <= 150; sent += size++) {
      client.write(Datagram{numbered_bytes(size, sent), server.local_address()});
    }
    client.flush();
  });
  server.resume_reading();
  EXPECT_TRUE(receives(client, numbered_bytes(sent)));
  EXPECT_EQ(client.seen->reads(), 150U);
  EXPECT_LT(server.seen->count("read_complete"), 150U) << "they were not read in batches";
}

TEST_P(Datagrams, AConnectedSocketTakesBytesAndHearsOnlyItsPeer) {
  const End server = open_replier();
  const End client = open_towards(server.local_address());
  EXPECT_EQ(client.remote_address(), server.local_address());
  await(open("127.0.0.1:0").write_and_flush(Datagram{"stranger", client.local_address()}));
  client.write("bytes ");
  client.write(Datagram{std::string("and a datagram whose bytes are gone at once")});
  EXPECT_TRUE(receives(client, "bytes and a datagram whose bytes are gone at once"));
}

TEST_P(Datagrams, PassOverIpv6) {
  if (const Failure failure = settled(DatagramBootstrap(group()).bind("[::1]:0")).failure()) {
    GTEST_SKIP() << "no IPv6 here: " << failure.message();
  }
  const End client = open_towards(open_replier("[::1]:0").local_address());
  client.write("six");
  EXPECT_TRUE(receives(client, "six"));
}

// Only a wildcard socket has a choice of address, and a connected one drops a reply that comes from the wrong one.
TEST_P(Datagrams, AReplyComesFromTheAddressThatWasAsked) {
  Address asked = Address::parse("127.0.0.2:0");
  asked.port = open_replier("0.0.0.0:0").local_address().port;
  const End client = open_towards(asked);
  client.write("which one?");
  EXPECT_TRUE(receives(client, "which one?"));
}

TEST_P(Datagrams, AnEmptyOneIsAMessageAndTheLargestArrivesWhole) {
  const End client = open_towards(open_replier().local_address());
  await(client.write_and_flush(""));
  ASSERT_TRUE(run_until([&] { return client.seen->reads() == 1; }));
  const std::string largest = numbered_bytes(65'507);
  client.write(largest);
  EXPECT_TRUE(receives(client, largest));
  EXPECT_EQ(client.seen->reads(), 2U);
}

TEST_P(Datagrams, OneThatCannotBeSentFailsAlone) {
  const End server = open("127.0.0.1:0");
  const End client = open("127.0.0.1:0", {{.high_water_mark = megabyte}});
  const std::string oversized(70'000, 'x');
  const std::vector<Promise<void>> promises(4);
  on_loop(client, [&] {  // one batch
    const Address to = server.local_address();
    client.write(Datagram{"a", to}, promises[0]);
    client.write(Datagram{oversized, to}, promises[1]);
    client.write("to nobody", promises[2]);
    client.write(Datagram{oversized, to});
    client.write(Datagram{"b", to}, promises[3]);
  });
  await(promises[0].future());
  EXPECT_EQ(error_of(promises[1].future()), std::errc::message_size);
  EXPECT_EQ(error_of(promises[2].future()), std::errc::destination_address_required);
  await(promises[3].future());
  EXPECT_TRUE(receives(server, "ab"));
  ASSERT_EQ(client.seen->errors().size(), 1U) << "only the one without a promise is for the handlers";
  EXPECT_EQ(client.seen->errors()[0].code, std::errc::message_size);
  EXPECT_TRUE(client.is_active());
}

TEST_P(Datagrams, ARefusalIsReportedAndLeavesTheSocketOpen) {
  const End other = open("127.0.0.1:0");
  const End deaf = open_towards(other.local_address());  // it holds a port, and takes nothing from a third socket
  const End client = open_towards(deaf.local_address());
  client.write("anyone?");
  ASSERT_TRUE(sees(client, "error"));
  EXPECT_EQ(client.seen->errors()[0].code, std::errc::connection_refused);
  EXPECT_TRUE(client.is_active());
}

TEST_P(Datagrams, WithoutAutoReadEachCallAllowsOne) {
  const End server = open("127.0.0.1:0", {{.auto_read = false}});
  const End client = open_towards(server.local_address());
  for (const char* text : {"a", "b", "c", "d"}) await(client.write_and_flush(text));
  for (const char* so_far : {"a", "ab"}) {
    server.read();
    ASSERT_TRUE(receives(server, so_far));
    let_loops_turn();
    EXPECT_EQ(server.seen->received(), so_far);
  }
  server.resume_reading();
  EXPECT_TRUE(receives(server, "abcd"));
}

TEST_P(Datagrams, CloseSendsWhatIsQueuedAndAbortSettlesEachPromiseTruly) {
  const End server = open("127.0.0.1:0");
  const End closed = open_towards(server.local_address());
  on_loop(closed, [&] {
    closed.write("last ");
    closed.close();
  });
  await(closed.close_future());
  ASSERT_TRUE(receives(server, "last "));

  const End aborted = open_towards(server.local_address());
  const std::vector<Promise<void>> promises(3);
  on_loop(aborted, [&] {
    aborted.write("sent", promises[0]);
    aborted.write(std::string(70'000, 'x'), promises[1]);
    aborted.flush();
    aborted.write("dropped", promises[2]);
    aborted.abort();
  });
  EXPECT_TRUE(settled(promises[0].future()).is_success());
  EXPECT_EQ(error_of(promises[1].future()), std::errc::message_size);
  EXPECT_EQ(error_of(promises[2].future()), std::errc::connection_aborted);
  EXPECT_TRUE(receives(server, "last sent"));
}

TEST_P(Datagrams, ABindFailsForATakenPortOrAPipelineThatReadsBytes) {
  const End first = open("127.0.0.1:0");
  EXPECT_EQ(error_of(DatagramBootstrap(group()).bind(first.local_address())), std::errc::address_in_use);
  EXPECT_THAT(settled(DatagramBootstrap(group()).pipeline(with<Echo>()).bind("127.0.0.1:0")).failure().message(),
              HasSubstr("the socket before it gives loopyard::Datagram"));
}

struct SystemDatagrams : Datagrams {};
LOOPYARD_ON_SYSTEM_TRANSPORTS(SystemDatagrams);

// No IP datagram is large enough.
TEST_P(SystemDatagrams, OneThatIsCutShortSaysSoAndTheNextIsWhole) {
  struct NotesTruncation : Handler<Datagram> {
    explicit NotesTruncation(std::shared_ptr<Record> to) : record(std::move(to)) {}
    void on_read(Context& /*context*/, Datagram datagram) override {
      record->note(datagram.truncated ? "cut" : "whole");
    }
    std::shared_ptr<Record> record;
  };
  const auto flags = std::make_shared<Record>();
  const End server = open(unix_address(), {.pipeline = with<NotesTruncation>(flags)});
  const End client = open_towards(server.local_address());
  std::filesystem::remove(server.local_address().path());
  await(client.set_option(SocketOption::send_buffer_bytes, 128 << 10));
  client.write(numbered_bytes(100'000));
  client.write("next");
  EXPECT_TRUE(receives(server, numbered_bytes(100'000).substr(0, 64 << 10) + "next"));
  ASSERT_TRUE(run_until([&] { return flags->events().size() == 2; }));
  EXPECT_THAT(flags->events(), ElementsAre("cut", "whole"));
}

}  // namespace channel_tests::datagrams
