#include <array>
#include <random>

#include "channel_test.hpp"

namespace channel_tests::random_lives {

/// One end of a connection, and what it has been asked to do.
struct Actor {
  End end;
  std::size_t written = 0;
  bool has_ended_output = false;
  std::vector<Future<void>> futures{};
};

struct RandomLives : ChannelTest {
  std::size_t below(std::size_t bound) { return static_cast<std::size_t>(random() % bound); }

  ChannelOptions any_options(bool is_orderly) {
    const std::size_t high = std::size_t{1} << below(19);
    return {.auto_read = below(2) == 0,
            .allow_half_closure = is_orderly || below(2) == 0,
            .auto_close = below(4) != 0,
            .low_water_mark = below(high + 1),
            .high_water_mark = high,
            .max_queued_bytes = is_orderly || below(4) != 0 ? 64 * megabyte : high,
            .close_grace = 1ms};
  }

  void write(Actor& actor) {
    if (actor.has_ended_output) return;
    const std::string bytes = numbered_bytes(below(std::size_t{2} << below(17)), actor.written);
    actor.written += bytes.size();
    if (below(2) == 0) return actor.end.write(bytes);
    const Promise<void> written = actor.end.make_promise();
    actor.end.write(bytes, written);
    actor.futures.push_back(written.future());
  }

  /// One call, chosen at random. An orderly life has no close and no abort.
  void act(Actor& actor, bool is_orderly) {
    const End& end = actor.end;
    const std::size_t choice = below(100);
    if (choice < 60) return write(actor);
    if (choice < 70) return end.flush();
    if (choice < 80) return end.pause_reading();
    if (choice < 88) return end.resume_reading();
    if (choice < 96) return end.read();
    if (choice < 98) {
      actor.has_ended_output = true;
      return end.shutdown_output();
    }
    if (!is_orderly) actor.futures.push_back(choice == 98 ? end.close() : end.abort());
  }

  std::array<Actor, 2> live(unsigned seed, bool is_orderly) {
    random.seed(seed);
    if (network() != nullptr) {
      network()->set_faults({.jitter = 100us, .short_reads = 0.2, .short_writes = 0.2});
    }
    const Pair pair = connected_pair({{any_options(is_orderly)},
                                      {any_options(is_orderly)},
                                      small_buffers,
                                      below(2) == 0 ? unix_address() : "127.0.0.1:0"});
    pair.listener.close();
    std::array<Actor, 2> actors{Actor{pair.server}, Actor{pair.client}};
    for (int step = 0; step < 24; ++step) {
      Actor& actor = actors[below(2)];
      const auto act_a_few_times = [&] {
        for (std::size_t left = 1 + below(4); left != 0; --left) act(actor, is_orderly);
      };
      below(2) == 0 ? act_a_few_times() : on_loop(actor.end, act_a_few_times);
    }
    return actors;
  }

  std::mt19937 random;
};
LOOPYARD_ON_EVERY_TRANSPORT(RandomLives);

constexpr unsigned lives = 12;

TEST_P(RandomLives, WithoutACloseEveryByteArrivesAndEveryPromiseSucceeds) {
  for (unsigned seed = 0; seed < lives && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const auto actors = live(seed, true);
    for (const Actor& actor : actors) actor.end.resume_reading();
    for (const Actor& actor : actors) {
      EXPECT_TRUE(actor.has_ended_output || run_until([&] { return actor.end.is_writable(); }));
      actor.end.shutdown_output();
    }
    for (std::size_t side = 0; side < 2; ++side) {
      ASSERT_TRUE(sees(actors[side].end, "input_shutdown"));
      EXPECT_TRUE(same_bytes(actors[side].end.seen->received(), numbered_bytes(actors[1 - side].written)));
      for (const Future<void>& future : actors[side].futures) await(future);
      EXPECT_THAT(actors[side].end.seen->errors(), IsEmpty());
    }
    for (const Actor& actor : actors) await(actor.end.close());
  }
}

TEST_P(RandomLives, HoweverTheyEndWhatArrivedIsInOrderAndEverythingSettles) {
  for (unsigned seed = 0; seed < lives && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const auto actors = live(seed, false);
    for (const Actor& actor : actors) actor.end.close();
    for (const Actor& actor : actors) {
      ASSERT_TRUE(sees(actor.end, "removed"));
      const Record& seen = *actor.end.seen;
      EXPECT_TRUE(same_bytes(seen.received(), numbered_bytes(seen.size())));
      EXPECT_EQ(seen.count("inactive"), 1U);
      EXPECT_EQ(seen.events().back(), "removed");
      for (const Future<void>& future : actor.futures) EXPECT_FALSE(settled(future).failure().as<BrokenPromise>());
    }
    EXPECT_EQ(open_channels(), 0U);
  }
}

}  // namespace channel_tests::random_lives
